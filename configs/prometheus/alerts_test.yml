# promtool test rules alerts_test.yml
# One sample a minute. Each alert is checked just before it should fire, and then.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="scalerd",instance="a"}', values: '1x9 0x20'}
      - {series: 'up{job="scalerd",instance="standby"}', values: '0x30'}
    alert_rule_test:
      - {alertname: ScalerdDown, eval_time: 12m}
      - alertname: ScalerdDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: scalerd}
            exp_annotations: {summary: "No scalerd answers."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_last_successful_cycle_timestamp_seconds', values: '0+60x10 600x20'}
    alert_rule_test:
      - {alertname: ScalerdCyclesStalled, eval_time: 20m}
      - alertname: ScalerdCyclesStalled
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No cycle has succeeded for ten minutes, so nothing is scaled."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_config_last_reload_successful', values: '1x9 0x20'}
    alert_rule_test:
      - {alertname: ScalerdReloadFailed, eval_time: 14m}
      - alertname: ScalerdReloadFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The policy file is refused. An older policy runs, and a restart would fail."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_notices{topic="another_instance"}', values: '_x10 1x20'}
      - {series: 'scalerd_notices{topic="budget"}', values: '1x30'}
    alert_rule_test:
      - {alertname: ScalerdAnotherInstance, eval_time: 11m}
      - alertname: ScalerdAnotherInstance
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, topic: another_instance}
            exp_annotations: {summary: "Another scalerd, or a person, is renewing the fences."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_notices{topic="state"}', values: '_x10 1x20'}
    alert_rule_test:
      - {alertname: ScalerdStateLost, eval_time: 9m}
      - alertname: ScalerdStateLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, topic: state}
            exp_annotations: {summary: "The state was lost, or can't be saved."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_notices{topic="no_rights"}', values: '1x30'}
      - {series: 'scalerd_notices{group="cpu",topic="action_failed"}', values: '1 stale'}
    alert_rule_test:
      - {alertname: ScalerdCannotAct, eval_time: 9m}
      - alertname: ScalerdCannotAct
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, topic: no_rights}
            exp_annotations: {summary: "Slurm doesn't take scalerd's commands (no_rights)."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_cloud_readable{group="cpu"}', values: '1x9 0x20'}
    alert_rule_test:
      - {alertname: ScalerdCloudUnreadable, eval_time: 19m}
      - alertname: ScalerdCloudUnreadable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: cpu}
            exp_annotations: {summary: "Group cpu can't be read from its cloud, so its limits don't move."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_limited{group="cpu",limit="max"}', values: '1x29 stale'}
      - {series: 'scalerd_group_limited{group="cpu",limit="budget"}', values: '_x30 1x40'}
      - {series: 'scalerd_group_limited{group="watched",limit="mode"}', values: '1x70'}
    alert_rule_test:
      - {alertname: ScalerdHeldAtLimit, eval_time: 59m}
      - alertname: ScalerdHeldAtLimit
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: info, group: cpu}
            exp_annotations: {summary: "Group cpu has been held back from the nodes it needs for an hour."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_stuck_jobs{group="cpu"}', values: '0x9 2x20'}
    alert_rule_test:
      - {alertname: ScalerdStuckJobs, eval_time: 14m}
      - alertname: ScalerdStuckJobs
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, group: cpu}
            exp_annotations: {summary: "Jobs have waited past stuck_after for a node of group cpu."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_launch_failures_total{group="cpu"}', values: '7x39 8x4 10x20'}
    alert_rule_test:
      - {alertname: ScalerdLaunchFailures, eval_time: 44m}
      - alertname: ScalerdLaunchFailures
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, group: cpu}
            exp_annotations: {summary: "Launches keep failing in group cpu."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_health{group="cpu",state="backoff"}', values: '1x9 0x20'}
      - {series: 'scalerd_group_health{group="cpu",state="breaker"}', values: '0x9 1x20'}
    alert_rule_test:
      - {alertname: ScalerdBreakerOpen, eval_time: 9m}
      - alertname: ScalerdBreakerOpen
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, group: cpu, state: breaker}
            exp_annotations: {summary: "Nodes of group cpu launch and never come up, so scalerd has closed it."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_update_start_timestamp_seconds{group="cpu"}', values: '_x10 600x40'}
    alert_rule_test:
      - {alertname: ScalerdUpdateStuck, eval_time: 40m}
      - alertname: ScalerdUpdateStuck
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, group: cpu}
            exp_annotations: {summary: "An update of group cpu has run for over half an hour."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_notices{group="cpu",topic="update_failed"}', values: '1x3 stale _x5 1x20'}
    alert_rule_test:
      - {alertname: ScalerdUpdateFailed, eval_time: 19m}
      - alertname: ScalerdUpdateFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: cpu, topic: update_failed}
            exp_annotations: {summary: "Updates of group cpu fail."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_notices{group="cpu",topic="outside_change"}', values: '_x10 1x20'}
    alert_rule_test:
      - {alertname: ScalerdOutsideChange, eval_time: 9m}
      - alertname: ScalerdOutsideChange
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info, group: cpu, topic: outside_change}
            exp_annotations: {summary: "Someone else has changed the limits of group cpu."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_group_orphan_instances{group="cpu"}', values: '0x9 1x20'}
    alert_rule_test:
      - {alertname: ScalerdOrphans, eval_time: 19m}
      - alertname: ScalerdOrphans
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: cpu}
            exp_annotations: {summary: "Group cpu pays for instances that Slurm has no node on."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_spend_this_month', values: '800+10x30'}
      - {series: 'scalerd_budget_per_month', values: '1000x30'}
    alert_rule_test:
      - {alertname: ScalerdBudgetNearlySpent, eval_time: 9m}
      - {alertname: ScalerdBudgetNearlySpent, eval_time: 20m}
      - alertname: ScalerdBudgetNearlySpent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Nine tenths of the month's budget are spent."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_budget_exhausted', values: '0x9 1x20'}
    alert_rule_test:
      - {alertname: ScalerdBudgetSpent, eval_time: 9m}
      - alertname: ScalerdBudgetSpent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The month's budget is spent, and no job starts."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_spend_per_hour', values: '0.30000000000000004x39 0.4x40'}
      - {series: 'scalerd_budget_per_hour', values: '0.3x80'}
    alert_rule_test:
      - {alertname: ScalerdOverBudget, eval_time: 69m}
      - alertname: ScalerdOverBudget
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Spend has been above per_hour for half an hour."}

  - interval: 1m
    input_series:
      - {series: 'scalerd_notices{group="cpu",topic="no_price"}', values: '_x10 1x20'}
    alert_rule_test:
      - {alertname: ScalerdNoPrice, eval_time: 14m}
      - alertname: ScalerdNoPrice
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, group: cpu, topic: no_price}
            exp_annotations: {summary: "Group cpu stays fenced, because the budget needs its price."}

  # No target at all.
  - interval: 1m
    alert_rule_test:
      - alertname: ScalerdDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: scalerd}
            exp_annotations: {summary: "No scalerd answers."}
