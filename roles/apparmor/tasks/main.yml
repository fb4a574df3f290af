---
- name: The launcher's AppArmor profile is enforced, now and after a reboot
  become: true
  wt.fleet.apparmor:
