---
- name: No batch follows a failed canary or a spent failure budget
  ansible.builtin.meta: end_play
  when:
    - not ansible_check_mode
    - __wt_rollout_lost | intersect(__wt_rollout.plan.batches[0]) | length > 0
      or __wt_rollout_lost | length + __wt_rollout.plan.refused > __wt_rollout.plan.budget

- name: The host is staged, switched and proved
  become: true
  wt.fleet.rollout_switch:
    survey: "{{ __wt_rollout_survey.survey }}"
    id: "{{ __wt_rollout.plan.id }}"
    backwards: "{{ __wt_rollout.plan.backwards }}"
    deadline: "{{ __wt_rollout.plan.deadline }}"
    credentials: "{{ wt_wing_credentials | default({}) if __wt_rollout_survey.survey.credentials else {} }}"
    secret: "{{ wt_roost_oidc_client_secret | default('') if __wt_rollout_survey.survey.secret else '' }}"
