# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - series: fulldelta_last_success_timestamp_seconds{name="erp", table="quiet", command="run"}
        values: 1x400
      - series: fulldelta_last_success_timestamp_seconds{name="erp", table="healthy", command="run"}
        values: 0+300x400
      - series: fulldelta_pending_runs{name="erp", table="quiet", command="run", sink="kafka"}
        values: 2x400
      - series: fulldelta_pending_runs{name="erp", table="healthy", command="run", sink="kafka"}
        values: 1x12 0x388
      - series: fulldelta_last_exit_code{name="erp", table="quiet", command="run"}
        values: 1x12 5x388
    alert_rule_test:
      - {eval_time: 25h, alertname: FulldeltaFeedQuiet, exp_alerts: []}
      - eval_time: 27h
        alertname: FulldeltaFeedQuiet
        exp_alerts:
          - exp_labels: {severity: critical, name: erp, table: quiet, command: run}
            exp_annotations: {summary: "erp.quiet: no successful run for over 26 hours"}
      - {eval_time: 1h, alertname: FulldeltaSinkBehind, exp_alerts: []}
      - eval_time: 3h
        alertname: FulldeltaSinkBehind
        exp_alerts:
          - exp_labels: {severity: warning, name: erp, table: quiet, command: run, sink: kafka}
            exp_annotations: {summary: "erp.quiet: kafka lacks 2 runs"}
      - {eval_time: 30m, alertname: FulldeltaNeedsAttention, exp_alerts: []}
      - eval_time: 2h
        alertname: FulldeltaNeedsAttention
        exp_alerts:
          - exp_labels: {severity: critical, name: erp, table: quiet, command: run}
            exp_annotations: {summary: "erp.quiet: run exited 5"}
      - {eval_time: 30h, alertname: FulldeltaMetricsMissing, exp_alerts: []}
      - eval_time: 36h
        alertname: FulldeltaMetricsMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: no Fulldelta metrics are being scraped}
