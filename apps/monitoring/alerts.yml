# Prometheus's alert rules for a store. List this file under rule_files. See docs/nightly.md for the metrics' source.
groups:
  - name: regimecl
    rules:
      - alert: RegimeclMetricsMissing
        expr: absent(regimecl_last_night_ok) or time() - regimecl_status_timestamp_seconds > 3600
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "Nothing has reported on the store for an hour, or ever."}
      - alert: RegimeclJobDidNotRun
        # Three days and two hours would suit a job that rests at weekends.
        expr: time() - regimecl_last_run_timestamp_seconds > 26 * 3600
        labels: {severity: critical}
        annotations: {summary: "The nightly job has not run for over a day."}
      - alert: RegimeclNightNotOk
        expr: regimecl_last_night_ok == 0
        labels: {severity: critical}
        annotations: {summary: "The last night did not go well. Run regimecl status."}
      - alert: RegimeclForecastStale
        expr: regimecl_stale_assets > 0
        for: 1h
        labels: {severity: critical}
        annotations: {summary: "A forecast is of a session that is over."}
      - alert: RegimeclForecastSuspect
        expr: regimecl_suspect_assets > 0
        labels: {severity: warning}
        annotations: {summary: "A forecast rests on a doubtful price."}
      - alert: RegimeclVarBreached
        expr: regimecl_breaches > 0
        labels: {severity: info}
        annotations: {summary: "A one-day 99% VaR was breached."}
      - alert: RegimeclLimitExceeded
        expr: regimecl_limit_use > 1
        labels: {severity: critical}
        annotations: {summary: "A VaR limit is exceeded. Run regimecl forecast."}
      - alert: RegimeclFileDamaged
        expr: regimecl_damaged_files > 0
        labels: {severity: warning}
        annotations: {summary: "A model file is damaged. Run regimecl verify."}
      - alert: RegimeclCrisisForgotten
        expr: regimecl_crisis_loss / regimecl_crisis_loss_at_pinning > 1.5
        labels: {severity: warning}
        annotations: {summary: "The loss on a past crisis is half again what it was at pinning."}
