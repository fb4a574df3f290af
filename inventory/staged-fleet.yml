---
# A fleet that takes a change in stages. Provision it once, and roll out each later change:
#
#     wt fleet provision -i staged-fleet.yml
#
#     wt fleet rollout -i staged-fleet.yml --limit canary &&
#     wt fleet rollout -i staged-fleet.yml --limit production
all:
  vars:
    ansible_user: admin
    # For hosts behind a jump host:
    # ansible_ssh_common_args: -o ProxyJump=bastion.example.com

    wt_users: [agent]
    wt_docker: true
    wt_docker_engine_users: [agent]

    wt_wing: true
    wt_wing_config:
      idle_timeout: 8h
    # Only this MCP client is served, and a person confirms each agent that it runs.
    wt_wing_clients:
      require_client: true
      clients:
        planner:
          grants: [agent.run, agent.read]
          confirm: [agent.run]

    # The ceiling: no egg.yaml on these hosts can allow more than this.
    wt_runtime_policy:
      fs:
        - deny:/srv/secrets
      resources:
        memory: 8GB
        max_pids: 2048

  children:
    canary:
      hosts:
        canary.example.com:

    production:
      children:
        agents:
          hosts:
            agent-[01:12].example.com:

        # These also run a database that needs io_uring. Only its group gets it, and no egg does.
        databases:
          hosts:
            db-[01:02].example.com:
          vars:
            wt_io_uring_mode: group
            wt_io_uring_group: postgres
