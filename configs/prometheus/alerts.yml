# Each alert has an entry in docs/alerts.md.
groups:
  - name: scalerd
    rules:
      # A standby serves no HTTP, so one target that is up is enough.
      - alert: ScalerdDown
        expr: max without (instance) (up{job="scalerd"}) == 0 or absent(up{job="scalerd"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No scalerd answers."

      - alert: ScalerdCyclesStalled
        expr: time() - scalerd_last_successful_cycle_timestamp_seconds > 5 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No cycle has succeeded for ten minutes, so nothing is scaled."

      - alert: ScalerdReloadFailed
        expr: scalerd_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The policy file is refused. An older policy runs, and a restart would fail."

      - alert: ScalerdAnotherInstance
        expr: scalerd_notices{topic="another_instance"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Another scalerd, or a person, is renewing the fences."

      - alert: ScalerdStateLost
        expr: scalerd_notices{topic="state"}
        labels: {severity: warning}
        annotations:
          summary: "The state was lost, or can't be saved."

      - alert: ScalerdCannotAct
        expr: scalerd_notices{topic=~"action_failed|no_rights"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Slurm doesn't take scalerd's commands ({{ $labels.topic }})."

      - alert: ScalerdCloudUnreadable
        expr: scalerd_group_cloud_readable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} can't be read from its cloud, so its limits don't move."

      # The wait goes on when one limit takes over from another.
      - alert: ScalerdHeldAtLimit
        expr: max without (limit) (scalerd_group_limited{limit!="mode"})
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Group {{ $labels.group }} has been held back from the nodes it needs for an hour."

      - alert: ScalerdStuckJobs
        expr: scalerd_group_stuck_jobs > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Jobs have waited past stuck_after for a node of group {{ $labels.group }}."

      - alert: ScalerdLaunchFailures
        expr: increase(scalerd_group_launch_failures_total[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Launches keep failing in group {{ $labels.group }}."

      - alert: ScalerdBreakerOpen
        expr: scalerd_group_health{state="breaker"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Nodes of group {{ $labels.group }} launch and never come up, so scalerd has closed it."

      - alert: ScalerdUpdateStuck
        expr: time() - scalerd_group_update_start_timestamp_seconds > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: "An update of group {{ $labels.group }} has run for over half an hour."

      - alert: ScalerdUpdateFailed
        expr: scalerd_notices{topic="update_failed"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Updates of group {{ $labels.group }} fail."

      - alert: ScalerdOutsideChange
        expr: scalerd_notices{topic="outside_change"}
        labels: {severity: info}
        annotations:
          summary: "Someone else has changed the limits of group {{ $labels.group }}."

      - alert: ScalerdOrphans
        expr: scalerd_group_orphan_instances > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} pays for instances that Slurm has no node on."

      - alert: ScalerdBudgetNearlySpent
        expr: scalerd_spend_this_month / scalerd_budget_per_month >= 0.9 < 1
        labels: {severity: warning}
        annotations:
          summary: "Nine tenths of the month's budget are spent."

      - alert: ScalerdBudgetSpent
        expr: scalerd_budget_exhausted == 1
        labels: {severity: critical}
        annotations:
          summary: "The month's budget is spent, and no job starts."

      # The factor allows for rounding in a sum of prices.
      - alert: ScalerdOverBudget
        expr: scalerd_spend_per_hour > scalerd_budget_per_hour * 1.001
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Spend has been above per_hour for half an hour."

      - alert: ScalerdNoPrice
        expr: scalerd_notices{topic="no_price"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.group }} stays fenced, because the budget needs its price."
