---
- name: The roost runs this release, confined, under its own account
  become: true
  wt.fleet.roost:
    state: "{{ wt_roost_state }}"
    url: "{{ wt_roost_url }}"
    addr: "{{ wt_roost_addr }}"
    issuer: "{{ wt_roost_oidc_issuer }}"
    client_id: "{{ wt_roost_oidc_client_id }}"
    client_secret: "{{ wt_roost_oidc_client_secret }}"
    allowed_emails: "{{ wt_roost_allowed_emails }}"
