---
namespace: wt
name: fleet
version: 0.1.0
readme: README.md
authors:
  - The wt maintainers
description: Provision sandbox hosts for coding agents, and prove that the sandbox holds.
license:
  - Apache-2.0
tags:
  - linux
  - security
build_ignore:
  - .*
  - "*/__pycache__"
  - benchmarks
  - build
  - dist
  - molecule
  - tests
