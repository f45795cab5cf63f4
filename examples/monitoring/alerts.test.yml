# promtool test rules alerts.test.yml
# A line without `exp_alerts` says that the alert does not fire then.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a changed policy fires at once, and only under its own name
    interval: 1m
    input_series:
      - series: 'hsm_validate_check{bunker="hot", check="policy_matches", state="pass"}'
        values: 1 stale
      - series: 'hsm_validate_check{bunker="hot", check="policy_matches", state="fail"}'
        values: _ 1x20
    alert_rule_test:
      - {eval_time: 0m, alertname: HsmPolicyChanged}
      - eval_time: 1m
        alertname: HsmPolicyChanged
        exp_alerts:
          - exp_labels: {bunker: hot, check: policy_matches, state: fail, severity: critical}
            exp_annotations: {summary: "hot does not run the expected policy"}
      - {eval_time: 15m, alertname: HsmCheckFailed}

  - name: another check must fail in two runs
    interval: 1m
    input_series:
      - series: 'hsm_validate_check{bunker="hot", check="device_attached", state="fail"}'
        values: 1x4 stale _x4 1x10
    alert_rule_test:
      - {eval_time: 7m, alertname: HsmCheckFailed}
      - {eval_time: 15m, alertname: HsmCheckFailed}
      - eval_time: 16m
        alertname: HsmCheckFailed
        exp_alerts:
          - exp_labels: {bunker: hot, check: device_attached, state: fail, severity: critical}
            exp_annotations: {summary: "hot fails the check device_attached"}

  - name: a check that cannot be made
    interval: 1m
    input_series:
      - series: 'hsm_validate_check{bunker="hot", check="config", state="held"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 14m, alertname: HsmNotVerified}
      - eval_time: 15m
        alertname: HsmNotVerified
        exp_alerts:
          - exp_labels: {bunker: hot, check: config, state: held, severity: warning}
            exp_annotations: {summary: "hot: the check config cannot be made"}

  - name: the file is no longer written
    interval: 1m
    input_series:
      - series: 'hsm_validate_timestamp_seconds'
        values: 0x20
    alert_rule_test:
      - {eval_time: 15m, alertname: HsmValidatorStopped}
      - eval_time: 16m
        alertname: HsmValidatorStopped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "hsm-validate has not run for 15 minutes"}
      - {eval_time: 16m, alertname: HsmMetricsMissing}

  - name: there is no file
    interval: 1m
    input_series: []
    alert_rule_test:
      - {eval_time: 14m, alertname: HsmMetricsMissing}
      - eval_time: 15m
        alertname: HsmMetricsMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Prometheus gets no metrics from hsm-validate"}

  - name: refusals and locker reads run out
    interval: 1m
    input_series:
      - series: 'hsm_validate_device_refusals_left{bunker="hot"}'
        values: 51 50
      - series: 'hsm_validate_device_sl_reads_left{bunker="hot"}'
        values: 4 3
    alert_rule_test:
      - {eval_time: 0m, alertname: HsmRefusalsRunningOut}
      - eval_time: 1m
        alertname: HsmRefusalsRunningOut
        exp_alerts:
          - exp_labels: {bunker: hot, severity: warning}
            exp_annotations: {summary: "hot shuts down after 50 more refusals"}
      - {eval_time: 0m, alertname: HsmLockerReadsRunningOut}
      - eval_time: 1m
        alertname: HsmLockerReadsRunningOut
        exp_alerts:
          - exp_labels: {bunker: hot, severity: warning}
            exp_annotations: {summary: "hot can start or reconnect 3 more times"}

  - name: a burst of refusals fires, and a reboot does not
    interval: 1m
    input_series:
      - series: 'hsm_validate_device_refusals{bunker="hot"}'
        values: 40x15 0x15 12x5
    alert_rule_test:
      - {eval_time: 15m, alertname: HsmRefusalsRising}
      - {eval_time: 20m, alertname: HsmRefusalsRising}
      - eval_time: 33m
        alertname: HsmRefusalsRising
        exp_alerts:
          - exp_labels: {bunker: hot, severity: warning}
            exp_annotations: {summary: "hot refused more than 10 requests in 15 minutes"}

  - name: a budget falls below a tenth, beside one of nothing
    interval: 1m
    input_series:
      - series: 'hsm_validate_budget_limit_sats{bunker="hot", rule="1"}'
        values: 0 0
      - series: 'hsm_validate_budget_left_sats{bunker="hot", rule="1"}'
        values: 0 0
      - series: 'hsm_validate_budget_limit_sats{bunker="hot", rule="2"}'
        values: 50000 50000
      - series: 'hsm_validate_budget_left_sats{bunker="hot", rule="2"}'
        values: 5000 4999
    alert_rule_test:
      - {eval_time: 0m, alertname: HsmBudgetLow}
      - eval_time: 1m
        alertname: HsmBudgetLow
        exp_alerts:
          - exp_labels: {bunker: hot, rule: "2", severity: warning}
            exp_annotations: {summary: "hot: rule #2 has 4999 sats left"}

  - name: the tick count is about to wrap
    interval: 1m
    input_series:
      - series: 'hsm_validate_check{bunker="hot", check="tick_wrap", state="pass"}'
        values: 1 stale
      - series: 'hsm_validate_check{bunker="hot", check="tick_wrap", state="warn"}'
        values: _ 1
    alert_rule_test:
      - {eval_time: 0m, alertname: HsmTickWrap}
      - eval_time: 1m
        alertname: HsmTickWrap
        exp_alerts:
          - exp_labels: {bunker: hot, check: tick_wrap, state: warn, severity: warning}
            exp_annotations: {summary: "hot needs a reboot, or its budgets may stop renewing"}
