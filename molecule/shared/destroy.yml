---
- name: Destroy the scenario's VM
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The VM is gone
      ansible.builtin.command: wt lab down {{ lookup('env', 'WT_LAB_VMS') or lookup('env', 'MOLECULE_SCENARIO_NAME') }}
      changed_when: true

    - name: Molecule's inventory no longer includes it
      ansible.builtin.file:
        path: "{{ lookup('env', 'MOLECULE_INVENTORY_FILE') | dirname }}/lab.yml"
        state: absent
