---
# One VM that runs agents for one person. Copy this file, change the address and the accounts, then:
#
#     wt fleet provision -i one-vm.yml --check --diff
#     wt fleet provision -i one-vm.yml
#
# The VM's key must be in known_hosts already, so log in once with ssh first.
all:
  hosts:
    sandbox:
      ansible_host: 192.0.2.10
      # An account that can use sudo. Add -K if sudo asks it for a password.
      ansible_user: admin
  vars:
    # The accounts that run agents. Any that do not exist are made, without sudo.
    wt_users: [agent]

    # Docker and the sandbox image, for `wt egg exec --backend docker`.
    wt_docker: true
    # Whoever can reach Docker is as good as root outside an egg, so each account is named on purpose.
    wt_docker_engine_users: [agent]

    # A certificate authority that can sign for localhost and nothing else.
    wt_local_ca: true

    # A wing that starts at boot: durable terminals, and tools for MCP clients.
    wt_wing: true
    # Agents from npm, each at an exact version, and their keys. Make a value with `ansible-vault encrypt_string`.
    # wt_wing_agents: ["@openai/codex@0.177.3"]
    # wt_wing_credentials:
    #   agent:
    #     OPENAI_API_KEY: "{{ vault_openai_key }}"
