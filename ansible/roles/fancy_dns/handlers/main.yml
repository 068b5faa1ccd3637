---
- name: Restart fancy-dns
  ansible.builtin.systemd_service:
    name: fancy-dns
    state: restarted
  when: _fancy_dns_usable

- name: Reload fancy-dns
  ansible.builtin.systemd_service:
    name: fancy-dns
    state: reloaded
  when: _fancy_dns_usable

- name: Restart the console
  ansible.builtin.systemd_service:
    name: fancy-dns-console
    state: restarted
  when: _fancy_dns_usable and fancy_dns_console_enabled | bool

- name: Restart systemd-resolved
  ansible.builtin.systemd_service:
    name: systemd-resolved
    state: restarted
  when: _fancy_dns_resolved.status.ActiveState == 'active'
