# yaml-language-server: $schema=../../deploy/schemas/objects.schema.json
# What is blocked for everybody.
apiVersion: fancydns.io/v1
kind: BlockList
metadata: {name: ads}
spec:
  entries:
    - "||ads.example^"
    - "||tracker.example^"
    - "0.0.0.0 telemetry.example"
---
apiVersion: fancydns.io/v1
kind: BlockList
metadata: {name: stevenblack}
spec:
  enabled: false
  comment: A public list of ad and malware hosts. Enable it to subscribe.
  url: https://raw.githubusercontent.com/StevenBlack/hosts/master/hosts
---
apiVersion: fancydns.io/v1
kind: DomainRule
metadata: {name: parcel-links}
spec:
  comment: The links in delivery mails go through this host.
  action: allow
  match: exact
  domains: [parcels.tracker.example]
