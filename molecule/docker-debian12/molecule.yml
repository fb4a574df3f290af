---
# Debian 12, whose Docker allows io_uring by default. The role has to install the engine here.
ansible:
  env:
    WT_LAB_OPTIONS: --release 12
provisioner:
  inventory:
    group_vars:
      all:
        wt_docker: true
        wt_docker_engine_users: [lab]
        wt_sandbox_image_archive: >-
          {{ lookup('pipe', 'python "${MOLECULE_SCENARIO_DIRECTORY}/../shared/small_image.py"') }}
verifier:
  additional_files_or_dirs:
    - ../../docker/tests/test_any_engine.py
scenario:
  test_sequence: [destroy, create, prepare, check, converge, idempotence, verify, destroy]
