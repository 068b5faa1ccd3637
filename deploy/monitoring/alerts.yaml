# Prometheus alert rules for fancy-dns. Name this file under rule_files, or put its groups in a PrometheusRule.
# FancyDNSDown and FancyDNSAbsent expect a scrape job whose name holds "fancy-dns".
groups:
  - name: fancy-dns
    rules:
      - alert: FancyDNSDown
        expr: up{job=~".*fancy-dns.*"} == 0 or fancydns_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready, or cannot be scraped"
          description: Run `fancy-dnsctl doctor` on the host, and read the resolver's log.
      # With no pod running there is no target, and so nothing for the rule above to find down.
      - alert: FancyDNSAbsent
        expr: absent(up{job=~".*fancy-dns.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no resolver to scrape
          description: Check that the pods run, and that the scrape job's name holds "fancy-dns".
      - alert: FancyDNSFailingQueries
        expr: >-
          sum without (rcode) (rate(fancydns_responses_total{rcode="SERVFAIL"}[5m]))
          / sum without (rcode) (rate(fancydns_responses_total[5m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers {{ $value | humanizePercentage }} of queries with SERVFAIL"
          description: "`fancy-dnsctl status` shows each upstream's last error."
      - alert: FancyDNSAllUpstreamsDown
        expr: max without (upstream) (fancydns_upstream_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No upstream of {{ $labels.instance }} answers"
          description: Local names and stale cached answers are still served. Everything else fails.
      - alert: FancyDNSUpstreamDown
        expr: fancydns_upstream_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the upstream {{ $labels.upstream }}"
          description: "`fancy-dnsctl status` shows its last error."
      - alert: FancyDNSSlowUpstreams
        expr: histogram_quantile(0.95, rate(fancydns_lookup_duration_seconds_bucket[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty lookups on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}"
          description: Compare the upstreams' latencies on the dashboard.
      - alert: FancyDNSClusterNotSynced
        expr: fancydns_kubernetes_synced == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost the cluster, and misses changes to objects"
          description: It serves what it last saw. `fancy-dnsctl status` gives the cause.
      - alert: FancyDNSObjectsRejected
        expr: fancydns_kubernetes_rejected_objects > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects {{ $value }} of the cluster's objects"
          description: Their last good versions stay in force. `fancy-dnsctl status` says which and why.
      - alert: FancyDNSReloadRefused
        expr: fancydns_reload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config"
          description: It runs on the old one, but would not start again. `fancy-dnsctl reload` prints the errors.
      - alert: FancyDNSListNotCurrent
        expr: fancydns_list_loaded == 0 or fancydns_list_overdue == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The list {{ $labels.list }} on {{ $labels.instance }} is missing or overdue"
          description: "`fancy-dnsctl refresh {{ $labels.list }}` tries again, and shows the error."
      - alert: FancyDNSPolicyDrift
        expr: count by (job) (count by (job, digest) (fancydns_policy_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The resolvers of {{ $labels.job }} serve {{ $value }} different sets of objects"
          description: "`fancy-dnsctl fleet` shows what differs."
      - alert: FancyDNSCertificateExpiring
        expr: fancydns_certificate_expiry_timestamp_seconds - time() < 36 * 3600
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.listener }} certificate of {{ $labels.instance }} ends within 36 hours"
          description: Replace the files. They are picked up with no reload.
      - alert: FancyDNSLimitReached
        expr: increase(fancydns_limits_reached_total[10m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} keeps reaching the limit {{ $labels.limit }}"
          description: Look for a client that misbehaves, or raise the limit.
      - alert: FancyDNSQueryLogDropping
        expr: increase(fancydns_query_log_dropped_total[10m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The query log of {{ $labels.instance }} is dropping entries"
          description: Answers and counters are not affected. Check the data directory's disk.
      - alert: FancyDNSDegraded
        # Any reason for which no alert above stands, such as a snapshot that cannot be saved.
        expr: >-
          fancydns_degraded_reasons > 0 unless on (job, instance, component) (
          label_replace(fancydns_kubernetes_synced == 0 or fancydns_kubernetes_rejected_objects > 0,
          "component", "kubernetes", "", "")
          or label_replace(fancydns_list_loaded == 0 or fancydns_list_overdue == 1, "component", "lists", "", "")
          or label_replace(increase(fancydns_query_log_dropped_total[10m]) > 0, "component", "query log", "", ""))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is degraded: {{ $labels.component }}"
          description: "`fancy-dnsctl status` gives the reason."
