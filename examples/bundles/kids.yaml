# yaml-language-server: $schema=../../deploy/schemas/objects.schema.json
# The children's devices get safe search, and no games on school nights.
apiVersion: fancydns.io/v1
kind: ClientGroup
metadata: {name: kids}
spec:
  clients: [192.168.1.64/26, "id:tablet"]
  safeSearch: true
---
apiVersion: fancydns.io/v1
kind: DomainRule
metadata: {name: bedtime}
spec:
  action: block
  domains: [games.example]
  groups: [kids]
  schedule:
    timezone: Europe/Berlin
    windows:
      - {days: [sun, mon, tue, wed, thu], from: "21:00", to: "07:00"}
