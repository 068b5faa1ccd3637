---
- name: Look at systemd-resolved
  ansible.builtin.systemd_service:
    name: systemd-resolved
  register: _fancy_dns_resolved

- name: Turn off the stub
  when: _fancy_dns_resolved.status.LoadState == 'loaded'
  block:
    # First, so that the node is never left asking a stub that is gone.
    - name: Point /etc/resolv.conf at the nameservers behind the stub
      ansible.builtin.file:
        src: /run/systemd/resolve/resolv.conf
        dest: /etc/resolv.conf
        state: link
        force: true
        follow: false
      when: _fancy_dns_host.uses_stub

    - name: Make the directory for the setting
      ansible.builtin.file:
        path: /etc/systemd/resolved.conf.d
        state: directory
        mode: "0755"

    - name: Write the setting
      ansible.builtin.copy:
        content: |
          # fancy-dns listens on port 53.
          [Resolve]
          DNSStubListener=no
        dest: /etc/systemd/resolved.conf.d/fancy-dns.conf
        mode: "0644"
      notify: Restart systemd-resolved

- name: Free the port now
  ansible.builtin.meta: flush_handlers
