---
argument_specs:
  main:
    short_description: Run `wt verify` as each account, and fail the host unless everything holds
    options:
      wt_verify_users:
        description: The accounts to verify as. Defaults to `wt_users`.
        type: list
        elements: str
      wt_verify_backend:
        description: The backend to verify.
        type: str
        choices: [linux, docker]
        default: linux
      wt_verify_only:
        description: Ids, groups or globs of the checks to run. Empty means all.
        type: list
        elements: str
        default: []
      wt_verify_skip:
        description: Ids, groups or globs of the checks to leave out.
        type: list
        elements: str
        default: []
      wt_verify_waivers:
        description: Failures to accept, each with `id`, `reason` and `expires`.
        type: list
        elements: dict
        default: []
      wt_verify_report_dir:
        description: A directory on the controller that gets `HOST.USER.json`, also for a host that fails.
        type: str
        default: ""
