---
- name: Run a resolver and its console, with no cluster
  hosts: fancy_dns
  become: true
  gather_facts: false
  serial: 1
  max_fail_percentage: 0
  roles:
    - role: fancy_dns
      fancy_dns_console_enabled: true
