---
# An ordinary Ansible inventory. Put your hosts in it, and then:
#
#     wt fleet provision -i hosts.yml --check --diff    # list the changes
#     wt fleet provision -i hosts.yml                   # make them
#     wt fleet verify -i hosts.yml                      # prove that the sandbox holds
#     wt fleet status -i hosts.yml                      # see what runs, and what has drifted
#     wt fleet rollout -i hosts.yml                     # later: move to a new release or policy
#
# Each host's key must be in known_hosts already, so log in once with ssh first.
all:
  # A rollout starts with the first host, as its canary.
  hosts:
    # A name that ssh knows, from DNS or ~/.ssh/config:
    # agent-01.example.com:
    # A range of them:
    # agent-[02:12].example.com:
    # A name of your choice, with its address:
    # sandbox: {ansible_host: 192.0.2.10, ansible_port: 22}

  vars:
    # The account to log in as, if ssh would choose another. It needs sudo: add -K if that asks for a password.
    # ansible_user: admin
    # For hosts behind a jump host:
    # ansible_ssh_common_args: -o ProxyJump=bastion.example.com

    # The accounts that run agents. Any that do not exist are made, without sudo.
    wt_users: [agent]

    # A wing for each account, which keeps terminals running and serves MCP clients.
    wt_wing: true

    # A certificate authority that can sign for localhost and nothing else.
    # wt_local_ca: true

    # Docker and the sandbox image. Whoever can reach Docker is as good as root outside an egg.
    # wt_docker: true
    # wt_docker_engine_users: [agent]

    # The ceiling: no egg.yaml on these hosts can allow more than this.
    # wt_runtime_policy:
    #   fs: ["deny:/srv/secrets"]
    #   resources: {memory: 8GB, max_pids: 2048}
