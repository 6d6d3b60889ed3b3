# Example rules for salt-api's /metrics, scraped as the job "saltern". See docs/api.md.
# Every master of a cluster reports the same gauges, hence max(); counters are its own, hence sum().
groups:
  - name: saltern
    rules:
      - alert: SalternMasterDown
        expr: up{job="saltern"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: salt-api, its master or the store does not answer"
      - alert: SalternMinionsDisconnected
        expr: >-
          max(saltern_minions{state="disconnected"})
          / max(sum without (state) (saltern_minions)) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of minions are not connected; see salt-run manage.down
      - alert: SalternJobsFailing
        expr: >-
          sum(rate(saltern_job_results_total{state!="succeeded"}[30m]))
          / sum(rate(saltern_job_results_total[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of job results are not successes; see salt-run fleet.status
      - alert: SalternSchedulesOverdue
        expr: max(saltern_schedules{state="overdue"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} schedules are overdue; see salt-run schedule.status"
      - alert: SalternPillarFailing
        expr: max(saltern_stale_pillars) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pillar does not render for {{ $value }} minions; see salt-run fleet.status
      - alert: SalternPillarSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(saltern_pillar_seconds_bucket[10m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One pillar request in twenty takes over 10 s
      - alert: SalternBacklog
        expr: max by (queue) (saltern_queue_depth{queue=~"pillar|outbox"}) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.queue }} queue holds {{ $value }} items
