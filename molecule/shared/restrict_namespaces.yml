---
- name: Restrict user namespaces as Ubuntu does
  hosts: localhost
  gather_facts: false
  tasks:
    # Over plain SSH, since Ansible takes half a minute to start in an emulated guest.
    - name: The restriction, or a stand-in for it, is in force
      ansible.builtin.command:
        cmd: wt lab ssh {{ lookup('env', 'MOLECULE_SCENARIO_NAME') }} -- sudo sh
        stdin: "{{ lookup('file', 'restrict_namespaces.sh') }}"
      changed_when: true
