# A backup resolver on a machine outside the cluster. See "With Compose" in docs/cluster.md.
name: fancy-dns

services:
  resolver:
    image: ${FANCYDNS_IMAGE:-fancy-dns:local}
    build:
      context: ../..
      dockerfile: deploy/image/Containerfile
      target: resolver
    restart: unless-stopped
    stop_grace_period: 20s
    environment:
      FANCYDNS_API_KEY: ${FANCYDNS_API_KEY:?put a long random key in .env}
      FANCYDNS_UPSTREAM: ${FANCYDNS_UPSTREAM:-}
      FANCYDNS_NAMESPACE: ${FANCYDNS_NAMESPACE:-}
    # One address, as "every address" would collide with systemd-resolved's stub.
    ports:
      - ${FANCYDNS_ADDRESS:?put this machine's address in .env}:53:53/udp
      - ${FANCYDNS_ADDRESS:?put this machine's address in .env}:53:53/tcp
    volumes:
      # The directory, not its files: a mounted file goes stale when an editor replaces it.
      - .:/etc/fancy-dns:ro
      - data:/var/lib/fancy-dns
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    sysctls:
      net.ipv4.ip_unprivileged_port_start: 53
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8080/api/readyz")
      interval: 30s
      timeout: 5s
      start_period: 40s

volumes:
  data:
