# Prometheus rules for tables that run at least once a day. Shorten the times for those that run more often.
groups:
  - name: fulldelta
    rules:
      # Also fires when nothing starts the job, or when it is killed before it can say so.
      - alert: FulldeltaFeedQuiet
        expr: time() - fulldelta_last_success_timestamp_seconds > 26 * 3600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }}.{{ $labels.table }}: no successful {{ $labels.command }} for over 26 hours"

      - alert: FulldeltaSinkBehind
        expr: fulldelta_pending_runs > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }}.{{ $labels.table }}: {{ $labels.sink }} lacks {{ $value }} runs"

      # A bad setting (4), a refusal (5) and lost state (10) do not pass without a person.
      - alert: FulldeltaNeedsAttention
        expr: fulldelta_last_exit_code == 4 or fulldelta_last_exit_code == 5 or fulldelta_last_exit_code == 10
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }}.{{ $labels.table }}: {{ $labels.command }} exited {{ $value }}"

      # Without the figures, none of the rules above can fire.
      - alert: FulldeltaMetricsMissing
        expr: absent(fulldelta_last_success_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: no Fulldelta metrics are being scraped
