# For `promtool test rules`. Time starts at 0, and each case lists every alert that fires.
rule_files: [../../apps/monitoring/alerts.yml]
evaluation_interval: 5m
tests:
  - name: all is well
    interval: 5m
    input_series:
      - {series: regimecl_status_timestamp_seconds, values: 0+300x340}
      - {series: regimecl_last_run_timestamp_seconds, values: 0+300x340}
      - {series: regimecl_last_night_ok, values: 1x340}
      - {series: regimecl_stale_assets, values: 0x340}
      - {series: regimecl_suspect_assets, values: 0x340}
      - {series: regimecl_breaches, values: 0x340}
      - {series: regimecl_limit_use, values: 1x340}
      - {series: regimecl_damaged_files, values: 0x340}
      - {series: regimecl_crisis_loss, values: 1.1x340}
      - {series: regimecl_crisis_loss_at_pinning, values: 1x340}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples: []
  - name: nothing ever ran
    interval: 5m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RegimeclMetricsMissing"}', value: 1}
  - name: the job stopped
    interval: 5m
    input_series:
      - {series: regimecl_status_timestamp_seconds, values: 0+300x340}
      - {series: regimecl_last_run_timestamp_seconds, values: 0x340}
      - {series: regimecl_last_night_ok, values: 1x340}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{alertname="RegimeclJobDidNotRun"}', value: 1}
  - name: the metrics froze
    interval: 5m
    input_series:
      - {series: regimecl_status_timestamp_seconds, values: 0x340}
      - {series: regimecl_last_run_timestamp_seconds, values: 0x340}
      - {series: regimecl_last_night_ok, values: 1x340}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="RegimeclMetricsMissing"}', value: 1}
  - name: all is wrong
    interval: 5m
    input_series:
      - {series: regimecl_status_timestamp_seconds, values: 0+300x340}
      - {series: regimecl_last_run_timestamp_seconds, values: 0+300x340}
      - {series: regimecl_last_night_ok, values: 0x340}
      - {series: regimecl_stale_assets, values: 1x340}
      - {series: regimecl_suspect_assets, values: 1x340}
      - {series: regimecl_breaches, values: 1x340}
      - {series: regimecl_limit_use, values: 1.2x340}
      - {series: regimecl_damaged_files, values: 1x340}
      - {series: regimecl_crisis_loss, values: 2x340}
      - {series: regimecl_crisis_loss_at_pinning, values: 1x340}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="RegimeclNightNotOk"}', value: 1}
          - {labels: '{alertname="RegimeclForecastStale"}', value: 1}
          - {labels: '{alertname="RegimeclForecastSuspect"}', value: 1}
          - {labels: '{alertname="RegimeclVarBreached"}', value: 1}
          - {labels: '{alertname="RegimeclLimitExceeded"}', value: 1}
          - {labels: '{alertname="RegimeclFileDamaged"}', value: 1}
          - {labels: '{alertname="RegimeclCrisisForgotten"}', value: 1}
