---
- name: Prove that the sandbox holds on each host
  hosts: all
  gather_facts: false
  roles:
    - wt.fleet.verify
