---
- name: Apply the wing role alone
  hosts: all
  gather_facts: false
  roles:
    - wt.fleet.wing
