---
- name: Give the guests a network, and the roost its HTTPS
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The wings' machines reach a proxy on the roost's
      ansible.builtin.command:
        argv: [sh, "{{ playbook_dir }}/files/join.sh", "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"]
      changed_when: true
