# Prometheus alert rules for `hsm-validate run --passive --format prometheus`, run every 5 minutes.
# docs/monitoring.md says what to do about each.
groups:
  - name: hsm-validate
    rules:
      - alert: HsmPolicyChanged
        expr: hsm_validate_check{check="policy_matches", state="fail"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.bunker }} does not run the expected policy"

      # After one crossed poll the device is back within half a minute, so wait for a second run.
      - alert: HsmCheckFailed
        expr: hsm_validate_check{check!="policy_matches", state="fail"}
        for: 6m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.bunker }} fails the check {{ $labels.check }}"

      - alert: HsmNotVerified
        expr: hsm_validate_check{state="held"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bunker }}: the check {{ $labels.check }} cannot be made"

      - alert: HsmValidatorStopped
        expr: time() - hsm_validate_timestamp_seconds > 15 * 60
        labels:
          severity: critical
        annotations:
          summary: hsm-validate has not run for 15 minutes

      - alert: HsmMetricsMissing
        expr: absent(hsm_validate_timestamp_seconds)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: Prometheus gets no metrics from hsm-validate

      - alert: HsmRefusalsRunningOut
        expr: hsm_validate_device_refusals_left <= 50
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bunker }} shuts down after {{ $value }} more refusals"

      # A reboot sets the count back, which `delta` sees as a fall.
      - alert: HsmRefusalsRising
        expr: delta(hsm_validate_device_refusals[15m]) > 10
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bunker }} refused more than 10 requests in 15 minutes"

      - alert: HsmLockerReadsRunningOut
        expr: hsm_validate_device_sl_reads_left <= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bunker }} can start or reconnect {{ $value }} more times"

      - alert: HsmBudgetLow
        expr: hsm_validate_budget_left_sats < 0.1 * hsm_validate_budget_limit_sats
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bunker }}: rule #{{ $labels.rule }} has {{ $value }} sats left"

      - alert: HsmTickWrap
        expr: hsm_validate_check{check="tick_wrap", state="warn"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bunker }} needs a reboot, or its budgets may stop renewing"
