---
# Three hosts, each with a wing and a running terminal, through good and bad releases to removal.
ansible:
  env:
    WT_LAB_VMS: one two three
provisioner:
  inventory:
    group_vars:
      all:
        wt_rollout_deadline: 1500
        wt_wing: true
        wt_wing_config: {label: first}
        # A host is proved a dozen times here, so by one check of each kind. `default` runs them all.
        wt_verify_only: [egg.starts, fs.denied, limits.cgroup, host, wing.answers]
verifier:
  options:
    timeout: "1800"
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
