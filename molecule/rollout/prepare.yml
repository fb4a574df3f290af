---
- name: Record the guests as they were before wt
  hosts: localhost
  gather_facts: false
  tasks:
    # Over plain SSH, since Ansible takes half a minute to start in an emulated guest.
    - name: Each guest holds its own census
      ansible.builtin.command:
        cmd: wt lab ssh {{ item }} -- 'sudo sh > census.txt'
        stdin: "{{ lookup('file', 'census.sh') }}"
      loop: "{{ lookup('env', 'WT_LAB_VMS').split() }}"
      changed_when: true
