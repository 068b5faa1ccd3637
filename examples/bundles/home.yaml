# yaml-language-server: $schema=../../deploy/schemas/objects.schema.json
# The network's own names.
apiVersion: fancydns.io/v1
kind: DNSZone
metadata: {name: home}
spec:
  zone: home.arpa
  records:
    - {name: router, type: A, values: [192.168.1.1]}
    - {name: nas, type: A, values: [192.168.1.10]}
    - {name: nas, type: AAAA, values: ["fd12:3456:789a::10"]}
    - {name: printer, type: A, values: [192.168.1.30]}
    - {name: "*.apps", type: CNAME, values: [nas]}
    - {name: _ipp._tcp, type: SRV, values: ["0 0 631 printer"]}
    - {name: "@", type: MX, values: ["10 nas"], ttl: 60}
    - {name: "@", type: TXT, values: ["served by fancy-dns"]}
---
apiVersion: fancydns.io/v1
kind: AddressOverride
metadata: {name: git}
spec:
  comment: At home, reach the Git server directly. The rest of example.com stays public.
  names: [git.example.com, "*.pages.example.com"]
  addresses: [192.168.1.20]
