---
wt_cgroups_users: "{{ wt_users | default([]) }}"
