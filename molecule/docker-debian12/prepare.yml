---
- name: Forbid IP forwarding, as a hardening baseline does
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: A sysctl file turns it off
      ansible.builtin.copy:
        dest: /etc/sysctl.d/60-baseline.conf
        content: "net.ipv4.ip_forward = 0\n"
        mode: "0644"
