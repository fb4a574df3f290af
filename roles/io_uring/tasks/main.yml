---
- name: The kernel restricts io_uring, now and after a reboot
  become: true
  wt.fleet.io_uring:
    mode: "{{ wt_io_uring_mode }}"
    group: "{{ wt_io_uring_group }}"
