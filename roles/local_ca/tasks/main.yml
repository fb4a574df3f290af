---
- name: Each account has its localhost CA, on record, with a certificate that renews
  become: true
  wt.fleet.local_ca:
    users: "{{ wt_local_ca_users }}"
    trust: "{{ wt_local_ca_trust }}"
