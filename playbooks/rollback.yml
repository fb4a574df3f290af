---
- name: Plan the rollback
  hosts: all
  gather_facts: false
  vars:
    __wt_rollout_backwards: true
  roles:
    # It gives its defaults and checks its variables, which choose the proof.
    - { role: wt.fleet.verify, tags: [never] }
    - wt.fleet.rollout

- name: Carry it out
  ansible.builtin.import_playbook: parts/batches.yml
