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
  when: _fancy_dns_usable

- name: Reload the console
  ansible.builtin.systemd_service:
    name: fancy-dns-console
    state: reloaded
  when: _fancy_dns_usable

- name: Restart systemd-resolved
  ansible.builtin.systemd_service:
    name: systemd-resolved
    state: restarted
  when: _fancy_dns_resolved.status.ActiveState == 'active'
