http:
  address: 0.0.0.0:3000
  session_ttl: 720h
users:
  - name: admin
    password: not-a-real-hash
dns:
  bind_hosts:
    - 0.0.0.0
  port: 53
  ratelimit: 20
  upstream_dns:
    - '# the usual ones'
    - https://dns.example/dns-query
    - tls://dns.example
    - quic://dns.example/private-token
    - '[/corp.example/fritz.box/]10.20.0.1 10.20.0.2:5353'
  upstream_dns_file: ""
  bootstrap_dns:
    - 10.20.0.1
  allowed_clients: []
  disallowed_clients:
    - 10.20.9.9
  cache_ttl_min: 30
  cache_ttl_max: 0
  use_private_ptr_resolvers: true
  private_networks:
    - 10.20.0.0/23
  local_ptr_upstreams:
    - 10.20.0.1
filters:
  - enabled: true
    url: https://lists.example/ads.txt
    name: Ads and trackers
    id: 1
  - enabled: false
    url: /opt/lists/old list.txt
    name: Old
    id: 2
whitelist_filters:
  - enabled: true
    url: https://lists.example/good.txt
    name: Known good
    id: 3
user_rules:
  - '! my own'
  - '||own.example^'
  - '@@||ok.own.example^'
  - '||good.example^$dnstype=AAAA'
  - '||loud.ok.own.example^$important'
  - /^banner[0-9]+\./
  - '||games.example^$client=''Kid\''s tablet'''
  - '||social.example^$client=~Work'
  - '||chat.example^$ctag=user_child'
  - '@@||own.example^$client=127.0.0.65'
  - '||nobody.example^$client=Gone'
  - '||dev.example^$dnsrewrite=10.20.0.8'
  - '|alias.example^$dnsrewrite=NOERROR;CNAME;nas.lan'
  - '||mail.example^$dnsrewrite=NOERROR;MX;10 mx.example'
  - 10.20.0.9 printer.lan
  - example.org##.banner
  - ""
filtering:
  blocked_services:
    schedule:
      time_zone: Local
    ids:
      - tiktok
  safe_search:
    enabled: false
    bing: true
    google: true
  blocking_mode: default
  rewrites:
    - domain: nas.lan
      answer: 10.20.0.5
      enabled: true
    - domain: nas.lan
      answer: fd20::5
    - domain: '*.apps.lan'
      answer: nas.lan
    - domain: off.lan
      answer: 10.20.0.6
      enabled: false
  filters_update_interval: 12
  blocked_response_ttl: 10
  filtering_enabled: true
  parental_enabled: false
  safebrowsing_enabled: true
  protection_enabled: true
clients:
  runtime_sources:
    arp: true
  persistent:
    - name: Kid's tablet
      ids:
        - 127.0.0.64/26
        - aa:bb:cc:dd:ee:01
        - tablet
      tags:
        - user_child
      upstreams:
        - 10.20.0.53
      use_global_settings: false
      filtering_enabled: true
      safe_search:
        enabled: true
        google: true
        youtube: false
      use_global_blocked_services: true
    - name: Work
      ids:
        - 127.0.0.2
      use_global_settings: true
      filtering_enabled: false
    - name: TV
      ids:
        - 127.0.0.3
      use_global_settings: false
      filtering_enabled: false
schema_version: 29
