---
argument_specs:
  main:
    short_description: Give accounts a wing that starts at boot, with its configuration, agents and credentials
    description: Needs the runtime role first, with the wing extra, and the cgroups role for limits.
    options:
      wt_wing_users:
        description: >-
          The accounts that get a wing; `wt_users` unless set. One that leaves the list keeps its sessions
          and keys, and loses the service and the files that this role gave it.
        type: list
        elements: str
      wt_wing_config:
        description: Each wing's `wing.yaml`, as a mapping or as text.
        type: raw
        default: {}
      wt_wing_clients:
        description: Each wing's `clients.yaml`, as a mapping or as text.
        type: raw
        default: {}
      wt_wing_egg:
        description: Each account's own `egg.yaml`, which applies where a project has none; a mapping or text.
        type: raw
        default: {}
      wt_wing_agents:
        description: npm packages with exact versions, each written `NAME@VERSION`.
        type: list
        elements: str
        default: []
      wt_wing_credentials:
        description: For each account, the variables that its agents get. Keep the values in a vault.
        type: raw
        default: {}
        no_log: true
      wt_wing_roost:
        description: The https address of a roost to connect the wings to, and to enrol them at.
        type: str
        default: ""
      wt_wing_roost_host:
        description: The inventory's host that runs that roost. The role has each host's token issued there.
        type: str
        default: ""
      wt_wing_owner:
        description: With `wt_wing_roost_host`, the email of the roost's user who is to own the wings.
        type: str
        default: ""
      wt_wing_enrolment_token:
        description: Otherwise, a token from `wt token create --kind enrolment`.
        type: raw
        default: ""
        no_log: true
