---
- name: Install wt, without the profile that lets it mount
  hosts: all
  gather_facts: false
  roles:
    - role: wt.fleet.runtime
