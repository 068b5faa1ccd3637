---
# An accept in a table of our own would not outweigh a drop in the host's, so the rules go in the host's
# table. They are loaded on their own: reloading /etc/nftables.conf would flush the rules of Kubernetes.

- name: Read the host's input chain
  ansible.builtin.command: nft list chain {{ fancy_dns_nftables_table }} {{ fancy_dns_nftables_chain }}
  register: _fancy_dns_input
  changed_when: false
  check_mode: false

- name: Write the rules
  ansible.builtin.template:
    src: firewall.nft.j2
    dest: /etc/fancy-dns/firewall.nft
    owner: root
    group: root
    mode: "0644"
    validate: nft --check --file %s
  register: _fancy_dns_rules

- name: Load the rules at boot
  ansible.builtin.lineinfile:
    path: /etc/nftables.conf
    # As a pattern, so that the firewall still loads after fancy-dns is purged.
    line: include "/etc/fancy-dns/*.nft"
    # If the chain is not one that this file makes, the line would keep the whole firewall from loading.
    validate: nft --check --file %s

- name: Load the rules now
  ansible.builtin.command:
    cmd: nft --file -
    stdin: "{{ lookup('ansible.builtin.template', 'firewall.nft.j2', template_vars={'jump': _fancy_dns_unhooked}) }}"
  vars:
    _fancy_dns_unhooked: "{{ 'jump fancy_dns' not in _fancy_dns_input.stdout }}"
  changed_when: true
  when: _fancy_dns_rules.changed or _fancy_dns_unhooked
