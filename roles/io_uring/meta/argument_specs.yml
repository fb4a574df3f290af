---
argument_specs:
  main:
    short_description: Restrict io_uring for the whole host, now and after a reboot
    options:
      wt_io_uring_mode:
        description: Who may create rings. Nobody, one group and root, or everyone.
        type: str
        choices: [disabled, group, allowed]
        default: disabled
      wt_io_uring_group:
        description: The group for mode `group`. It is made if missing; its members are yours to choose.
        type: str
        default: io_uring
