---
- name: Write the repository's key
  ansible.builtin.copy:
    content: "{{ fancy_dns_repository_key | trim }}\n"
    dest: /etc/apt/keyrings/fancy-dns.asc
    mode: "0644"
  when: fancy_dns_repository_key is truthy

- name: Refuse to fetch a key over plain HTTP
  ansible.builtin.assert:
    that: fancy_dns_repository_key is truthy or fancy_dns_repository_url is match('https://')
    fail_msg: The repository does not use https, so give its key in fancy_dns_repository_key.
    quiet: true

- name: Look for the repository's key
  ansible.builtin.stat:
    path: /etc/apt/keyrings/fancy-dns.asc
  register: _fancy_dns_keyring
  when: fancy_dns_repository_key is falsy

- name: Fetch the repository's key, once
  ansible.builtin.get_url:
    url: "{{ fancy_dns_repository_url.rstrip('/') }}/fancy-dns.asc"
    dest: /etc/apt/keyrings/fancy-dns.asc
    mode: "0644"
  when: fancy_dns_repository_key is falsy and not _fancy_dns_keyring.stat.exists

- name: Write the repository's source
  ansible.builtin.copy:
    content: |
      Types: deb
      URIs: {{ fancy_dns_repository_url }}
      Suites: {{ ansible_facts.distribution_release }}
      Components: main
      Signed-By: /etc/apt/keyrings/fancy-dns.asc
    dest: /etc/apt/sources.list.d/fancy-dns.sources
    mode: "0644"
