---
- name: Provision the VM as an operator would
  ansible.builtin.import_playbook: wt.fleet.provision
