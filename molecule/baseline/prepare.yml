---
- name: Harden the host before wt arrives
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: The baseline is in force, now and after a reboot
      ansible.builtin.script: files/harden.sh
      changed_when: true
