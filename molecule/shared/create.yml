---
- name: Create the scenario's VM
  hosts: localhost
  gather_facts: false
  # Mitogen pins its workers to one core, and QEMU would inherit that.
  strategy: linear
  vars:
    vm: "{{ lookup('env', 'WT_LAB_VMS') or lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
  tasks:
    - name: The VM is running
      ansible.builtin.command: wt lab up {{ vm }} {{ lookup('env', 'WT_LAB_OPTIONS') }}
      changed_when: true

    - name: The lab has written its inventory
      ansible.builtin.command: wt lab inventory {{ vm }}
      register: lab_inventory
      changed_when: false

    - name: Molecule's inventory includes it
      ansible.builtin.file:
        src: "{{ lab_inventory.stdout }}"
        dest: "{{ lookup('env', 'MOLECULE_INVENTORY_FILE') | dirname }}/lab.yml"
        state: link
