---
# The Docker backend with the whole image, on Debian 13 and an engine that was there before wt.
ansible:
  env:
    WT_LAB_OPTIONS: --with docker
provisioner:
  inventory:
    group_vars:
      all:
        wt_docker: true
        wt_docker_engine_users: [lab]
        wt_sandbox_image_archive: "${WT_IMAGE_ARCHIVE}"
