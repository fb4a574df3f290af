---
- name: Harden the host before wt arrives
  hosts: localhost
  gather_facts: false
  tasks:
    # Over plain SSH, since Ansible takes half a minute to start in an emulated guest.
    - name: The baseline is in force, now and after a reboot
      ansible.builtin.command:
        cmd: wt lab ssh {{ lookup('env', 'MOLECULE_SCENARIO_NAME') }} -- sudo sh
        stdin: "{{ lookup('file', 'harden.sh') }}"
      changed_when: true
