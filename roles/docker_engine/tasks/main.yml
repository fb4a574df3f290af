---
- name: A Docker engine runs, and only the accounts named are given its group
  become: true
  wt.fleet.docker_engine:
    users: "{{ wt_docker_engine_users }}"
    ip_forward: "{{ wt_docker_engine_ip_forward }}"
