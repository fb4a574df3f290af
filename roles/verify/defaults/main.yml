---
wt_verify_users: "{{ wt_users | default([]) }}"
wt_verify_backend: linux
wt_verify_only: []
wt_verify_skip: []
wt_verify_waivers: []
wt_verify_report_dir: ""
