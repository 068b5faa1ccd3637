upstreams:
  strategy: strict
  groups:
    default:
      - tcp+udp:10.20.0.1:5353
      - tcp-tls:10.20.0.2:853#dns.example
      - https://dns.example/dns-query
      - quic:dns.example
    kid-*:
      - 10.20.0.53
customDNS:
  customTTL: 5m
  rewrite:
    home: lan
  mapping:
    nas.lan: 10.20.0.5,fd20::5
  zone: |
    $ORIGIN shop.example.
    www 120 CNAME nas.lan.
    @ 120 TXT "hello there"
conditional:
  mapping:
    fritz.box: 10.20.0.1
    20.10.in-addr.arpa: 10.20.0.1,10.20.0.2
blocking:
  denylists:
    ads:
      - https://lists.example/ads.txt
      - |
        # our own
        own.example
        *.wild.example # and all below
        /^banner[0-9]+\./
        10.9.9.9
    games:
      - |
        games.example
    night:
      - |
        video.example
  allowlists:
    ads:
      - |
        good.ads.example
    kiosk:
      - |
        *.shop.example
  clientGroupsBlock:
    default: [ads]
    127.0.0.64/26: [ads]
    kid-*: [games, night]
    127.0.0.2,127.0.0.3: [games]
    127.0.0.4: [kiosk]
    guest-phone.lan: [ads]
  schedules:
    late: {weekdays: [sun, mon], start: "22:00", end: "06:00"}
    weekend: {weekdays: [sat]}
  listSchedules:
    night: [late, weekend]
  blockType: zeroIp
  blockTTL: 2
  loading:
    refreshPeriod: 6h
clientLookup:
  upstream: 10.20.0.1
  clients:
    kid-laptop: [127.0.0.70]
hostsFile:
  sources:
    - /etc/hosts
    - |
      10.20.0.9 printer.lan
redis:
  address: redis.lan:6379
  password: not-a-real-password
ports:
  dns: 53
