---
- name: Move the hosts, a batch at a time
  hosts: "{{ 'all:&__wt_rollout_moving' if '__wt_rollout_moving' in groups | default({}) else '!all' }}"
  gather_facts: false
  # In check mode all go together, so that one host's refusal hides no other's plan.
  serial: >-
    {{ '100%' if ansible_check_mode or '__wt_rollout_moving' not in groups | default({})
       else hostvars[groups.__wt_rollout_moving[0]].__wt_rollout.plan.batches | map('length') | list }}
  tasks:
    - name: The batch moves
      ansible.builtin.import_role:
        name: wt.fleet.rollout
        tasks_from: batch
