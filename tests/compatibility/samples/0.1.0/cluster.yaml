apiVersion: v1
items:
- apiVersion: fancydns.io/v1
  kind: AddressOverride
  metadata:
    creationTimestamp: "2026-12-25T08:44:22Z"
    generation: 1
    name: git
    namespace: dns
    resourceVersion: "235"
    uid: 252d8367-1329-4523-a446-e92ddf70aa32
  spec:
    addresses:
    - 192.168.1.20
    names:
    - git.example
- apiVersion: fancydns.io/v1
  kind: BlockList
  metadata:
    creationTimestamp: "2026-12-25T08:44:22Z"
    generation: 1
    name: ads
    namespace: dns
    resourceVersion: "234"
    uid: 11dabc36-c9e0-4482-a46e-464f0189937e
  spec:
    entries:
    - ads.example
- apiVersion: fancydns.io/v1
  kind: ClientGroup
  metadata:
    creationTimestamp: "2026-12-25T08:44:22Z"
    generation: 1
    name: kids
    namespace: dns
    resourceVersion: "233"
    uid: c0a46ffc-e805-42e2-89cf-da6ab963759a
  spec:
    clients:
    - 127.0.0.70
- apiVersion: fancydns.io/v1
  kind: DNSZone
  metadata:
    creationTimestamp: "2026-12-25T08:44:22Z"
    generation: 1
    name: home
    namespace: dns
    resourceVersion: "232"
    uid: 4430c33f-a98e-4816-8908-3dc0852d49a9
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
    creationTimestamp: "2026-12-25T08:44:23Z"
    generation: 1
    name: games
    namespace: dns
    resourceVersion: "236"
    uid: 0205308c-153f-4165-8976-fbcdc4ee8279
  spec:
    action: block
    domains:
    - games.example
    groups:
    - kids
- apiVersion: fancydns.io/v1
  kind: DomainRule
  metadata:
    creationTimestamp: "2026-12-25T08:44:23Z"
    generation: 2
    name: spoiled
    namespace: dns
    resourceVersion: "245"
    uid: 6a1c7922-c006-4cca-b5fb-386637d80205
  spec:
    action: block
    domains:
    - (
    match: regex
kind: List
metadata:
  resourceVersion: ""
