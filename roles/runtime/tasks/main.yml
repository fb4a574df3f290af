---
- name: This release is current, and the chosen accounts may launch eggs
  become: true
  wt.fleet.runtime:
    users: "{{ wt_runtime_users }}"
    extras: "{{ wt_runtime_extras }}"
    source: "{{ wt_runtime_bundle }}"
    policy: "{{ wt_runtime_policy }}"
    user_namespaces: "{{ wt_runtime_user_namespaces }}"
