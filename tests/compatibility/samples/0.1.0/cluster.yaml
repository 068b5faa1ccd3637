apiVersion: v1
items:
- apiVersion: fancydns.io/v1
  kind: AddressOverride
  metadata:
    creationTimestamp: "2026-12-25T09:30:55Z"
    generation: 1
    name: git
    namespace: dns
    resourceVersion: "234"
    uid: 1aa4369f-086d-4097-b8c5-9ddb76482c01
  spec:
    addresses:
    - 192.168.1.20
    names:
    - git.example
- apiVersion: fancydns.io/v1
  kind: BlockList
  metadata:
    creationTimestamp: "2026-12-25T09:30:55Z"
    generation: 1
    name: ads
    namespace: dns
    resourceVersion: "233"
    uid: cb574af8-2759-4fbe-a483-bae3d273a440
  spec:
    entries:
    - ads.example
- apiVersion: fancydns.io/v1
  kind: ClientGroup
  metadata:
    creationTimestamp: "2026-12-25T09:30:55Z"
    generation: 1
    name: kids
    namespace: dns
    resourceVersion: "232"
    uid: ecb253a2-0327-468b-9cad-9fd8e290c99f
  spec:
    clients:
    - 127.0.0.70
- apiVersion: fancydns.io/v1
  kind: DNSZone
  metadata:
    creationTimestamp: "2026-12-25T09:30:55Z"
    generation: 1
    name: home
    namespace: dns
    resourceVersion: "231"
    uid: 839532ff-0d92-4572-97b0-28ac6217eac4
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
    creationTimestamp: "2026-12-25T09:30:55Z"
    generation: 1
    name: games
    namespace: dns
    resourceVersion: "235"
    uid: cd491071-a710-4184-9a27-b87470c632fe
  spec:
    action: block
    domains:
    - games.example
    groups:
    - kids
- apiVersion: fancydns.io/v1
  kind: DomainRule
  metadata:
    creationTimestamp: "2026-12-25T09:30:56Z"
    generation: 2
    name: spoiled
    namespace: dns
    resourceVersion: "242"
    uid: 2aa494aa-84cf-43b7-bb51-406fc16ab525
  spec:
    action: block
    domains:
    - (
    match: regex
kind: List
metadata:
  resourceVersion: ""
