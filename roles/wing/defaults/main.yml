---
wt_wing_users: "{{ wt_users | default([]) }}"
# A file that you do not set is left to its account.
wt_wing_config: {}
wt_wing_clients: {}
wt_wing_egg: {}
wt_wing_agents: []
wt_wing_credentials: {}
# With no roost, a wing opens no connection.
wt_wing_roost: ""
wt_wing_roost_host: ""
wt_wing_owner: ""
wt_wing_enrolment_token: ""
