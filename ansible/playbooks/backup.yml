---
# Set fancy_dns_upstreams, the package's source and the cluster's credentials in the inventory:
# inventory.example.yml shows them.
- name: Run a backup resolver on each node
  hosts: fancy_dns
  become: true
  gather_facts: false
  # One node at a time, and no further than the first that does not answer.
  serial: 1
  max_fail_percentage: 0
  roles:
    - role: fancy_dns
