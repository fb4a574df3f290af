---
- name: Restrict user namespaces as Ubuntu does
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: The restriction, or a stand-in for it, is in force
      ansible.builtin.script: files/restrict_namespaces.sh
      changed_when: true
