---
requires_ansible: ">=2.19.0"
plugin_routing:
  modules:
    apparmor: {action_plugin: wt.fleet.plain}
    cgroups: {action_plugin: wt.fleet.plain}
    docker_engine: {action_plugin: wt.fleet.plain}
    enrolment: {action_plugin: wt.fleet.plain}
    io_uring: {action_plugin: wt.fleet.plain}
    local_ca: {action_plugin: wt.fleet.plain}
    remove: {action_plugin: wt.fleet.plain}
    verify: {action_plugin: wt.fleet.plain}
