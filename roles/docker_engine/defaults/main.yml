---
# Not wt_users: whoever may use the daemon can become root.
wt_docker_engine_users: []
# Eggs have no network device, so they need no forwarding.
wt_docker_engine_ip_forward: false
