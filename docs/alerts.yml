# Prometheus's alerting rules for a cluster's silos. The thresholds are starting points.
groups:
  - name: orleans
    rules:
      - alert: OrleansSiloNotReady
        expr: orleans_ready == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not serve. `orleans status` says why."
      - alert: OrleansSiloLost
        expr: max by (job) (orleans_cluster_silos) < max by (job) (orleans_cluster_silos offset 30m)
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: The cluster has fewer silos than half an hour ago.
      - alert: OrleansTurnStuck
        expr: orleans_oldest_turn_seconds > 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "A turn of {{ $labels.interface }} has run for over a minute. `orleans turns` names it."
      - alert: OrleansCallsFailing
        expr: >
          sum by (job, interface, method) (rate(orleans_call_errors_total[5m]))
          > 0.05 * sum by (job, interface, method) (rate(orleans_calls_total[5m]))
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Over 5% of the calls to {{ $labels.interface }}.{{ $labels.method }} fail."
      - alert: OrleansMailboxesSlow
        expr: histogram_quantile(0.9, sum by (job, interface, le) (rate(orleans_mailbox_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Calls to {{ $labels.interface }} wait for over a second. `orleans top` names the deepest mailboxes."
      - alert: OrleansStoreFailing
        expr: sum by (job, instance) (rate(orleans_store_errors_total[2m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The store keeps failing for {{ $labels.instance }}."
      - alert: OrleansRemindersFailing
        expr: orleans_failing_reminders > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Reminders of {{ $labels.interface }} keep failing. The dashboard lists them."
      - alert: OrleansPostsLate
        expr: max by (job, interface) (orleans_oldest_post_seconds) > 300
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "A post to {{ $labels.interface }} has waited for over five minutes."
      - alert: OrleansDeadLetters
        expr: max by (job, interface) (orleans_dead_letters) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "`orleans letters {{ $labels.interface }}` lists posts that have failed for good."
      - alert: OrleansNetworkBudgetLow
        expr: orleans_network_bytes > 0.8 * orleans_network_bytes_limit
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of max_network_bytes."
      - alert: OrleansSheddingGrains
        expr: rate(orleans_grains_shed_total[5m]) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} deactivates grains for want of memory."
