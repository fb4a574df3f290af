"""Private. The controller: release bundles and Ansible runs."""
