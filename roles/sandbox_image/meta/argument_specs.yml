---
argument_specs:
  main:
    short_description: Build the Docker backend's image on the controller, and load it on each host
    options:
      wt_sandbox_image_packages:
        description: Further Debian packages. `language-servers` stands for those of C, Go, Python and Rust.
        type: list
        elements: str
        default: []
      wt_sandbox_image_base:
        description: A Debian image as NAME@sha256:DIGEST, for the controller's Docker to build on.
        type: str
        default: ""
      wt_sandbox_image_archive:
        description: A file on the controller, from `wt image build --output`, to load in place of a build.
        type: str
        default: ""
