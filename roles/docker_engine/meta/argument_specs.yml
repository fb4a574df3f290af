---
argument_specs:
  main:
    short_description: Keep a Docker engine running, and install the distribution's if there is none
    options:
      wt_docker_engine_users:
        description: Accounts to put in the `docker` group, which makes them equal to root.
        type: list
        elements: str
        default: []
      wt_docker_engine_ip_forward:
        description: Let an engine that this role installs turn on IP forwarding where a sysctl file turns it off.
        type: bool
        default: false
