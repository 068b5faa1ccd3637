---
- name: Start the resolver on the new settings
  block:
    - name: Reload or restart what changed
      ansible.builtin.meta: flush_handlers

    - name: Keep the resolver running
      ansible.builtin.systemd_service:
        name: fancy-dns
        state: started
        enabled: true
      when: _fancy_dns_usable

  rescue:
    - name: Read why it failed
      ansible.builtin.command: journalctl --unit=fancy-dns --unit=fancy-dns-console --lines=15 --output=cat
      register: _fancy_dns_journal
      changed_when: false

    # Left in place, the refused config would stop the next boot, and a rerun would see nothing to do.
    # The environment goes back with it, as the old config may use a variable that the new one lacks.
    - name: Put back the settings that worked
      ansible.builtin.copy:
        content: "{{ item.content | b64decode }}"
        dest: /etc/fancy-dns/{{ item.item }}
        owner: root
        group: root
        mode: "{{ '0600' if item.item.endswith('.env') else '0644' }}"
      loop: "{{ _fancy_dns_old.results | selectattr('content', 'defined') | list }}"
      register: _fancy_dns_put_back
      no_log: true
      diff: false
      when: _fancy_dns_installed

    - name: Run the resolver on those settings
      ansible.builtin.systemd_service:
        name: fancy-dns
        # Either starts it, if it has stopped.
        state: "{{ 'restarted' if 'fancy-dns.env' in _fancy_dns_names else 'reloaded' }}"
      vars:
        _fancy_dns_names: "{{ _fancy_dns_put_back.results | select('changed') | map(attribute='item.item') | list }}"
      failed_when: false
      when: _fancy_dns_installed

    - name: Stop a new resolver from trying again
      ansible.builtin.systemd_service:
        name: fancy-dns
        state: stopped
      when: not _fancy_dns_installed

    - name: Stop the roll here
      ansible.builtin.fail:
        msg: "{{ ['fancy-dns did not take the new settings. Its log ends:'] + _fancy_dns_journal.stdout_lines }}"

# Only now, or settings that are taken back would find their ports closed.
- name: Open the firewall
  ansible.builtin.include_tasks: "firewall_{{ fancy_dns_firewall }}.yml"
  when: fancy_dns_firewall != 'none'

- name: Wait until the resolver answers
  fancy_dns_query: # noqa: fqcn[action]
    # A floating address may be on another node just now.
    addresses: >-
      {{ _fancy_dns_addresses | reject('in', _fancy_dns_host.absent_addresses) | list }}
    port: "{{ fancy_dns_port }}"
    names: "{{ fancy_dns_verify_names }}"
    timeout: "{{ fancy_dns_verify_timeout }}"
  when: not ansible_check_mode

- name: Keep the console on or off
  ansible.builtin.systemd_service:
    name: fancy-dns-console
    state: "{{ 'started' if fancy_dns_console_enabled | bool else 'stopped' }}"
    enabled: "{{ fancy_dns_console_enabled }}"
  when: _fancy_dns_usable
