---
- name: Each account has a running user manager with delegated controllers
  become: true
  wt.fleet.cgroups:
    users: "{{ wt_cgroups_users }}"
