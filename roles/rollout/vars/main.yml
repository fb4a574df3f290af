---
# What each role's one task passes to its module. A test keeps them the same.
__wt_rollout_arguments:
  runtime:
    users: "{{ wt_runtime_users }}"
    extras: "{{ wt_runtime_extras }}"
    source: "{{ wt_runtime_bundle }}"
    policy: "{{ wt_runtime_policy }}"
    user_namespaces: "{{ wt_runtime_user_namespaces }}"
  cgroups:
    users: "{{ wt_cgroups_users }}"
  io_uring:
    mode: "{{ wt_io_uring_mode }}"
    group: "{{ wt_io_uring_group }}"
  docker_engine:
    users: "{{ wt_docker_engine_users }}"
    ip_forward: "{{ wt_docker_engine_ip_forward }}"
  sandbox_image:
    packages: "{{ wt_sandbox_image_packages }}"
    base: "{{ wt_sandbox_image_base }}"
    archive: "{{ wt_sandbox_image_archive }}"
  local_ca:
    users: "{{ wt_local_ca_users }}"
    trust: "{{ wt_local_ca_trust }}"
  wing:
    users: "{{ wt_wing_users }}"
    config: "{{ wt_wing_config }}"
    clients: "{{ wt_wing_clients }}"
    egg: "{{ wt_wing_egg }}"
    agents: "{{ wt_wing_agents }}"
    credentials: "{{ wt_wing_credentials }}"
    roost: "{{ wt_wing_roost }}"
  roost:
    state: "{{ wt_roost_state }}"
    url: "{{ wt_roost_url }}"
    addr: "{{ wt_roost_addr }}"
    issuer: "{{ wt_roost_oidc_issuer }}"
    client_id: "{{ wt_roost_oidc_client_id }}"
    client_secret: "{{ wt_roost_oidc_client_secret }}"
    allowed_emails: "{{ wt_roost_allowed_emails }}"
  verify:
    users: "{{ wt_verify_users }}"
    backend: "{{ wt_verify_backend }}"
    only: "{{ wt_verify_only }}"
    skip: "{{ wt_verify_skip }}"
    waivers: "{{ wt_verify_waivers }}"

__wt_rollout_roles:
  runtime: "{{ __wt_rollout_arguments.runtime }}"
  cgroups: "{{ __wt_rollout_arguments.cgroups }}"
  io_uring: "{{ __wt_rollout_arguments.io_uring }}"
  docker_engine: "{{ __wt_rollout_arguments.docker_engine if wt_docker | default(false) | bool else none }}"
  sandbox_image: "{{ __wt_rollout_arguments.sandbox_image if wt_docker | default(false) | bool else none }}"
  local_ca: "{{ __wt_rollout_arguments.local_ca if wt_local_ca | default(false) | bool else none }}"
  wing: "{{ __wt_rollout_arguments.wing if wt_wing | default(false) | bool else none }}"
  roost: "{{ __wt_rollout_arguments.roost if wt_roost | default(false) | bool else none }}"

# Of the hosts that were to move, those that have failed so far.
__wt_rollout_lost: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
