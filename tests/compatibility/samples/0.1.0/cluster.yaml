apiVersion: v1
items:
- apiVersion: fancydns.io/v1
  kind: AddressOverride
  metadata:
    creationTimestamp: "2026-12-25T07:13:43Z"
    generation: 1
    name: git
    namespace: dns
    resourceVersion: "234"
    uid: 35255ffc-2fe0-4bc4-bc72-4dc986e4c5e7
  spec:
    addresses:
    - 192.168.1.20
    names:
    - git.example
- apiVersion: fancydns.io/v1
  kind: BlockList
  metadata:
    creationTimestamp: "2026-12-25T07:13:43Z"
    generation: 1
    name: ads
    namespace: dns
    resourceVersion: "233"
    uid: ead33ad8-ceb1-4b6c-a62a-797ae8115776
  spec:
    entries:
    - ads.example
- apiVersion: fancydns.io/v1
  kind: ClientGroup
  metadata:
    creationTimestamp: "2026-12-25T07:13:43Z"
    generation: 1
    name: kids
    namespace: dns
    resourceVersion: "232"
    uid: d0112ed8-c7c3-41ce-9e4b-6ba254002fd0
  spec:
    clients:
    - 127.0.0.70
- apiVersion: fancydns.io/v1
  kind: DNSZone
  metadata:
    creationTimestamp: "2026-12-25T07:13:43Z"
    generation: 1
    name: home
    namespace: dns
    resourceVersion: "231"
    uid: 9e65a9b7-297b-4e63-b1b0-798f8120e82a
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
    creationTimestamp: "2026-12-25T07:13:43Z"
    generation: 1
    name: games
    namespace: dns
    resourceVersion: "235"
    uid: 4d94a13e-f1df-468a-a562-a29e6fbaf1b2
  spec:
    action: block
    domains:
    - games.example
    groups:
    - kids
- apiVersion: fancydns.io/v1
  kind: DomainRule
  metadata:
    creationTimestamp: "2026-12-25T07:13:43Z"
    generation: 2
    name: spoiled
    namespace: dns
    resourceVersion: "242"
    uid: b1ae870d-f276-4a35-8dd8-e19b53317ac5
  spec:
    action: block
    domains:
    - (
    match: regex
kind: List
metadata:
  resourceVersion: ""
