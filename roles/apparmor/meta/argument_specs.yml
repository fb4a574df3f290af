---
argument_specs:
  main:
    short_description: Grant namespaces to the launcher, and to nothing that it starts
    options: {}
