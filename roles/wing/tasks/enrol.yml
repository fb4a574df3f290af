---
- name: It is known which wings are not enrolled
  become: true
  wt.fleet.enrolment:
    step: lacking
    users: "{{ __wt_wing.chosen.users }}"
    roost: "{{ __wt_wing.chosen.roost }}"
    org: "{{ __wt_wing.chosen.org }}"
  register: __wt_wing_lacking

- name: The roost has issued a short-lived token for them
  become: true
  wt.fleet.enrolment:
    step: issue
    users: "{{ __wt_wing.chosen.users | intersect(__wt_wing_lacking.users) }}"
    org: "{{ __wt_wing.chosen.org }}"
    owner: "{{ wt_wing_owner }}"
  delegate_to: "{{ wt_wing_roost_host or inventory_hostname }}"
  # Each is a session on one SSH connection, of which sshd allows ten.
  throttle: 4
  register: __wt_wing_issued
  no_log: true
  when: __wt_wing_lacking.users | length > 0 and wt_wing_roost_host | length > 0 and not ansible_check_mode

- name: The roost did not refuse
  ansible.builtin.fail:
    msg: "{{ __wt_wing_issued.refusal }}"
  when: __wt_wing_issued.refusal is defined

- name: They are enrolled
  become: true
  wt.fleet.enrolment:
    step: enrol
    users: "{{ __wt_wing_lacking.users }}"
    roost: "{{ __wt_wing.chosen.roost }}"
    org: "{{ __wt_wing.chosen.org }}"
    token: "{{ __wt_wing_issued.token | default(wt_wing_enrolment_token) }}"
  when: __wt_wing_lacking.users | length > 0
