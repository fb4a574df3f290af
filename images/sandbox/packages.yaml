---
# What the sandbox image holds. An image's hash covers only the packages that it gets.

always:
  - ca-certificates
  - curl
  - gcc
  - git
  - jq
  - less
  - libc6-dev
  - make
  - netbase
  - nodejs
  - openssh-client
  - procps
  - python3
  - python3-venv
  - ripgrep

# Names for `--with`. Any other name is taken as a Debian package.
groups:
  language-servers:
    - clangd
    - gopls
    - python3-pylsp
    - rust-analyzer
