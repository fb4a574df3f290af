---
- name: Restrict user namespaces as Ubuntu does
  ansible.builtin.import_playbook: ../shared/restrict_namespaces.yml

- name: Give the scenario a registry and a vault
  hosts: localhost
  gather_facts: false
  tasks:
    # Over plain SSH, since Ansible takes half a minute to start in an emulated guest.
    - name: The guest's npm has a registry on loopback, with one agent
      ansible.builtin.command:
        cmd: wt lab ssh {{ lookup('env', 'MOLECULE_SCENARIO_NAME') }} -- sudo sh
        stdin: "{{ lookup('file', 'registry.sh') }}"
      changed_when: true

    - name: Molecule's inventory includes the vaulted key
      ansible.builtin.file:
        src: "{{ playbook_dir }}/files/vaulted.yml"
        dest: "{{ lookup('env', 'MOLECULE_INVENTORY_FILE') | dirname }}/vaulted.yml"
        state: link
