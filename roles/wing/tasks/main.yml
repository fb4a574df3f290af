---
- name: Each account's wing runs this release, with its configuration, agents and credentials
  become: true
  wt.fleet.wing:
    users: "{{ wt_wing_users }}"
    config: "{{ wt_wing_config }}"
    clients: "{{ wt_wing_clients }}"
    egg: "{{ wt_wing_egg }}"
    agents: "{{ wt_wing_agents }}"
    credentials: "{{ wt_wing_credentials }}"
    roost: "{{ wt_wing_roost }}"
  register: __wt_wing

- name: The wings are enrolled at their roost
  ansible.builtin.include_tasks: enrol.yml
  when: __wt_wing.chosen.roost | length > 0
