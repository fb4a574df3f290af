---
# A wing for an account that never logs in, on a host that restricts user namespaces as Ubuntu does.
ansible:
  env:
    WT_LAB_OPTIONS: --with npm
    ANSIBLE_VAULT_PASSWORD_FILE: ${MOLECULE_SCENARIO_DIRECTORY}/files/vault-password
provisioner:
  inventory:
    group_vars:
      all:
        wt_users: [lab, agent]
        wt_wing: true
        wt_wing_users: [agent]
        wt_wing_config:
          paths: [~/project]
        wt_wing_clients:
          require_client: true
          clients:
            planner:
              grants: [terminal.start, terminal.read]
        wt_wing_egg:
          resources: {memory: 96MB, max_pids: 24}
        wt_wing_agents: ["@lab/agent@1.0.0"]
        wt_wing_credentials:
          agent:
            ANTHROPIC_API_KEY: "{{ lab_key }}"
scenario:
  test_sequence: [destroy, create, prepare, check, converge, idempotence, verify, destroy]
