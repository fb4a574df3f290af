---
argument_specs:
  main:
    short_description: Give accounts a certificate authority that can certify only localhost
    description: Needs the runtime role first. Keys are made on the host by each account, and never leave it.
    options:
      wt_local_ca_users:
        description: >-
          The accounts that get a CA; `wt_users` unless set. One that leaves the list keeps its keys,
          and loses the renewal timer and the trust that this role added.
        type: list
        elements: str
      wt_local_ca_trust:
        description: Whether each account's Chromium trusts its CA. Installs libnss3-tools.
        type: bool
        default: true
