---
# A stock server that a hardening baseline reached first. The roles install all that they need.
ansible:
  env:
    WT_LAB_OPTIONS: --bare
provisioner:
  inventory:
    group_vars:
      all:
        wt_users: [lab, agent]
        wt_runtime_user_namespaces: enable
verifier:
  additional_files_or_dirs:
    - ../../default/tests/test_runtime.py
scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - verify before_consent
    - converge
    - side_effect ../shared/reboot.yml
    - verify
    - destroy
