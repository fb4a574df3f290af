---
- name: Plan the rollout
  hosts: all
  gather_facts: false
  vars:
    __wt_rollout_backwards: false
  roles:
    # These give their defaults and check their variables. The host applies them all in one switch.
    - { role: wt.fleet.runtime, tags: [never] }
    - { role: wt.fleet.cgroups, tags: [never] }
    - { role: wt.fleet.io_uring, tags: [never] }
    - { role: wt.fleet.docker_engine, tags: [never] }
    - { role: wt.fleet.sandbox_image, tags: [never] }
    - { role: wt.fleet.local_ca, tags: [never] }
    - { role: wt.fleet.roost, tags: [never] }
    - { role: wt.fleet.wing, tags: [never] }
    - { role: wt.fleet.verify, tags: [never] }
    - wt.fleet.rollout

- name: Carry it out
  ansible.builtin.import_playbook: parts/batches.yml
