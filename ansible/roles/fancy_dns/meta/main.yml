---
galaxy_info:
  author: The fancy-dns project
  description: Makes a Debian or Ubuntu host a verified fancy-dns resolver
  license: Apache-2.0
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [noble]
dependencies: []
