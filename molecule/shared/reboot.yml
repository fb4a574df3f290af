---
- name: Reboot the scenario's VM
  hosts: localhost
  gather_facts: false
  # Mitogen pins its workers to one core, and QEMU would inherit that.
  strategy: linear
  tasks:
    - name: The VM has booted again
      ansible.builtin.command: wt lab reboot {{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}
      changed_when: true
