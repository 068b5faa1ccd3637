apiVersion: v1
items:
- apiVersion: fancydns.io/v1
  kind: AddressOverride
  metadata:
    creationTimestamp: "2026-12-25T07:08:47Z"
    generation: 1
    name: git
    namespace: dns
    resourceVersion: "236"
    uid: 5b5db50c-3d2e-4a3d-9205-06ec6d8cccb3
  spec:
    addresses:
    - 192.168.1.20
    names:
    - git.example
- apiVersion: fancydns.io/v1
  kind: BlockList
  metadata:
    creationTimestamp: "2026-12-25T07:08:47Z"
    generation: 1
    name: ads
    namespace: dns
    resourceVersion: "235"
    uid: 2c0638dc-edca-447a-a51e-517a5b6f2dc7
  spec:
    entries:
    - ads.example
- apiVersion: fancydns.io/v1
  kind: ClientGroup
  metadata:
    creationTimestamp: "2026-12-25T07:08:47Z"
    generation: 1
    name: kids
    namespace: dns
    resourceVersion: "234"
    uid: 664ac2a0-b46e-4e46-87b7-16d836d17ffc
  spec:
    clients:
    - 127.0.0.70
- apiVersion: fancydns.io/v1
  kind: DNSZone
  metadata:
    creationTimestamp: "2026-12-25T07:08:47Z"
    generation: 1
    name: home
    namespace: dns
    resourceVersion: "232"
    uid: a15a21ad-4694-477f-b9e2-8dfdb4442104
  spec:
    records:
    - name: nas
      type: A
      values:
      - 192.168.1.10
    zone: home.arpa
- apiVersion: fancydns.io/v1
  kind: DomainRule
  metadata:
    creationTimestamp: "2026-12-25T07:08:47Z"
    generation: 1
    name: games
    namespace: dns
    resourceVersion: "237"
    uid: 0d9d5d62-28fc-46d5-8d34-b81c80909837
  spec:
    action: block
    domains:
    - games.example
    groups:
    - kids
- apiVersion: fancydns.io/v1
  kind: DomainRule
  metadata:
    creationTimestamp: "2026-12-25T07:08:47Z"
    generation: 2
    name: spoiled
    namespace: dns
    resourceVersion: "244"
    uid: 0f7d0554-b835-4b66-846a-b3a8dec7cd71
  spec:
    action: block
    domains:
    - (
    match: regex
kind: List
metadata:
  resourceVersion: ""
