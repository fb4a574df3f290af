---
argument_specs:
  main:
    short_description: Take wt off a host, and put back what was there before
    options:
      wt_remove_confirmed:
        description: Go on without asking. With no terminal to ask on, nothing is removed unless this is true.
        type: bool
        default: false
      wt_remove_purge:
        description: Also delete each account's `~/.wingthing`, with its keys, sessions and audit log.
        type: bool
        default: false
