---
wt_sandbox_image_packages: []
# mmdebstrap needs no registry, and no Docker on the controller.
wt_sandbox_image_base: ""
wt_sandbox_image_archive: ""
