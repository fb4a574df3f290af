---
- name: Move the hosts, a batch at a time
  # A group for each batch, because the plan's order is not always the inventory's.
  hosts: "{{ groups | default({}) | select('match', '__wt_rollout_batch_') | sort | join(':') or '!all' }}"
  gather_facts: false
  # In check mode all go together, so that one host's refusal hides no other's plan.
  serial: >-
    {{ '100%' if ansible_check_mode or '__wt_rollout_batch_000000' not in groups | default({})
       else hostvars[groups.__wt_rollout_batch_000000[0]].__wt_rollout.plan.batches | map('length') | list }}
  tasks:
    - name: The batch moves
      ansible.builtin.import_role:
        name: wt.fleet.rollout
        tasks_from: batch
