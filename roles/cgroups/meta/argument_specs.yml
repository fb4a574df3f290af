---
argument_specs:
  main:
    short_description: Let accounts put memory and process limits on their eggs
    options:
      wt_cgroups_users:
        description: The accounts whose user manager runs from boot. Defaults to `wt_users`.
        type: list
        elements: str
