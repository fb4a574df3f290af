---
wt_local_ca_users: "{{ wt_users | default([]) }}"
# A host with no browser can turn this off, and then needs no certutil.
wt_local_ca_trust: true
