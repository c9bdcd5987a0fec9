# promtool test rules deploy/prometheus/alerts_test.yaml
rule_files: [../../helm/tfknot/rules/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: A critical finding fires once with two replicas, and a warning never
    interval: 1m
    input_series:
      - series: 'tfknot_workspace_findings{job="tfknot", instance="a", source="s3://states", workspace="env:/a&b/iam", severity="critical"}'
        values: 0x10 1x30 0x10
      - series: 'tfknot_workspace_findings{job="tfknot", instance="b", source="s3://states", workspace="env:/a&b/iam", severity="critical"}'
        values: 0x10 1x30 0x10
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="dns", severity="warning"}'
        values: 3x50
    alert_rule_test:
      - {eval_time: 20m, alertname: TfknotCriticalFinding, exp_alerts: []}
      - eval_time: 30m
        alertname: TfknotCriticalFinding
        exp_alerts:
          - exp_labels: {job: "tfknot", source: "s3://states", workspace: "env:/a&b/iam", severity: "warning"}
            exp_annotations:
              summary: env:/a&b/iam has a critical finding
              description: A plan or an apply of this workspace is likely to fail, or to take very long. Its page says why, and what to change.
              workspace_url: http://localhost:9787/goto?source=s3%3A%2F%2Fstates&workspace=env%3A%2Fa%26b%2Fiam
              runbook_url: http://localhost:9787/runbook#tfknotcriticalfinding
      - {eval_time: 45m, alertname: TfknotCriticalFinding, exp_alerts: []}

  - name: A budget fires when it is near, and not when it is far, passed or silenced
    interval: 1m
    input_series:
      - series: 'tfknot_workspace_budget_forecast_timestamp_seconds{job="tfknot", source="s3://states", workspace="env:/a&b/iam", measure="edges"}'
        values: 864000x400
      - series: 'tfknot_workspace_budget_forecast_timestamp_seconds{job="tfknot", source="s3://states", workspace="env:/a&b/iam", measure="cross_alias_edges"}'
        values: 1x400
      - series: 'tfknot_workspace_budget_forecast_timestamp_seconds{job="tfknot", source="s3://states", workspace="far"}'
        values: 2592000x400
      - series: 'tfknot_workspace_budget_forecast_timestamp_seconds{job="tfknot", source="s3://states", workspace="passed"}'
        values: 1x400
      - series: 'tfknot_workspace_budget_forecast_timestamp_seconds{job="tfknot", source="s3://states", workspace="silenced"}'
        values: 864000x400
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="env:/a&b/iam", severity="warning"}'
        values: 1x400
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="far", severity="warning"}'
        values: 1x400
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="passed", severity="warning"}'
        values: 1x400
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="silenced", severity="warning"}'
        values: 0x400
    alert_rule_test:
      - {eval_time: 5h, alertname: TfknotBudgetRunningOut, exp_alerts: []}
      - eval_time: 6h30m
        alertname: TfknotBudgetRunningOut
        exp_alerts:
          - exp_labels: {job: "tfknot", source: "s3://states", workspace: "env:/a&b/iam", severity: "info"}
            exp_annotations:
              summary: env:/a&b/iam passes a budget within two weeks
              description: At its present growth this workspace passes its limit for plan time or for dependencies between instances. Its page names the resources that grow.
              workspace_url: http://localhost:9787/goto?source=s3%3A%2F%2Fstates&workspace=env%3A%2Fa%26b%2Fiam
              runbook_url: http://localhost:9787/runbook#tfknotbudgetrunningout

  - name: A plan's time fires over its budget, and not under it or when silenced
    interval: 1m
    input_series:
      - series: 'tfknot_workspace_plan_seconds{job="tfknot", source="s3://states", workspace="iam"}'
        values: 420x90
      - series: 'tfknot_workspace_plan_budget_seconds{job="tfknot", source="s3://states", workspace="iam"}'
        values: 300x90
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="iam", severity="warning"}'
        values: 1x90
      - series: 'tfknot_workspace_plan_seconds{job="tfknot", source="s3://states", workspace="quick"}'
        values: 90x90
      - series: 'tfknot_workspace_plan_budget_seconds{job="tfknot", source="s3://states", workspace="quick"}'
        values: 300x90
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="quick", severity="warning"}'
        values: 1x90
      - series: 'tfknot_workspace_plan_seconds{job="tfknot", source="s3://states", workspace="silenced"}'
        values: 420x90
      - series: 'tfknot_workspace_plan_budget_seconds{job="tfknot", source="s3://states", workspace="silenced"}'
        values: 300x90
      - series: 'tfknot_workspace_findings{job="tfknot", source="s3://states", workspace="silenced", severity="warning"}'
        values: 0x90
    alert_rule_test:
      - {eval_time: 50m, alertname: TfknotPlanOverBudget, exp_alerts: []}
      - eval_time: 70m
        alertname: TfknotPlanOverBudget
        exp_alerts:
          - exp_labels: {job: "tfknot", source: "s3://states", workspace: "iam", severity: "info"}
            exp_annotations:
              summary: Every plan of iam takes about 7m 0s
              description: The estimated CPU time of a plan with no change is over its budget. The workspace's page gives the causes and their fixes.
              workspace_url: http://localhost:9787/goto?source=s3%3A%2F%2Fstates&workspace=iam
              runbook_url: http://localhost:9787/runbook#tfknotplanoverbudget

  - name: tfknot is down only when every replica is
    interval: 1m
    input_series:
      - series: 'up{job="tfknot", instance="a"}'
        values: 1x5 0x60
      - series: 'up{job="tfknot", instance="b"}'
        values: 1x30 0x35
    alert_rule_test:
      - {eval_time: 25m, alertname: TfknotDown, exp_alerts: []}
      - {eval_time: 35m, alertname: TfknotDown, exp_alerts: []}
      - eval_time: 45m
        alertname: TfknotDown
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations:
              summary: Prometheus reaches no tfknot replica
              description: No workspace is watched, and its other alerts cannot fire. Read the logs of the pod or process, where a wrong setting is named on the last line.
              runbook_url: http://localhost:9787/runbook#tfknotdown

  - name: tfknot is down when its target is gone
    interval: 1m
    input_series:
      - series: 'up{job="tfknot", instance="a"}'
        values: 1x5 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: TfknotDown, exp_alerts: []}
      - eval_time: 20m
        alertname: TfknotDown
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations:
              summary: Prometheus reaches no tfknot replica
              description: No workspace is watched, and its other alerts cannot fire. Read the logs of the pod or process, where a wrong setting is named on the last line.
              runbook_url: http://localhost:9787/runbook#tfknotdown

  - name: A database restart is quiet, and an outage fires
    interval: 1m
    input_series:
      - series: 'tfknot_database_up{job="tfknot", instance="a"}'
        values: 1x5 0x2 1x10 0x20
      - series: 'tfknot_database_up{job="tfknot", instance="b"}'
        values: 1x5 0x2 1x10 0x20
    alert_rule_test:
      - {eval_time: 8m, alertname: TfknotDatabaseDown, exp_alerts: []}
      - eval_time: 30m
        alertname: TfknotDatabaseDown
        exp_alerts:
          - exp_labels: {job: "tfknot", severity: "critical"}
            exp_annotations:
              summary: tfknot cannot reach its database
              description: Nothing is analysed or sent until it is back. `tfknot check` names the cause.
              runbook_url: http://localhost:9787/runbook#tfknotdatabasedown

  - name: A source that stops answering fires, and its neighbour does not
    interval: 1m
    input_series:
      - series: 'tfknot_source_last_success_timestamp_seconds{job="tfknot", source="s3://states"}'
        values: 0+60x10 600x50
      - series: 'tfknot_source_last_success_timestamp_seconds{job="tfknot", source="s3://fine"}'
        values: 0+60x60
      - series: 'tfknot_poll_interval_seconds{job="tfknot", instance="a"}'
        values: 60x60
      - series: 'tfknot_poll_interval_seconds{job="tfknot", instance="b"}'
        values: 60x60
    alert_rule_test:
      - {eval_time: 30m, alertname: TfknotSourceStale, exp_alerts: []}
      - eval_time: 45m
        alertname: TfknotSourceStale
        exp_alerts:
          - exp_labels: {job: "tfknot", source: "s3://states", severity: "warning"}
            exp_annotations:
              summary: s3://states is not being read
              description: It has not been listed in full lately, so what tfknot says of its workspaces is old. `tfknot check` names the missing permission.
              runbook_url: http://localhost:9787/runbook#tfknotsourcestale

  - name: An hourly poll is not stale between polls
    interval: 1m
    input_series:
      - series: 'tfknot_source_last_success_timestamp_seconds{job="tfknot", source="s3://states"}'
        values: 0x59 3600x60
      - series: 'tfknot_poll_interval_seconds{job="tfknot"}'
        values: 3600x120
    alert_rule_test:
      - {eval_time: 59m, alertname: TfknotSourceStale, exp_alerts: []}
      - {eval_time: 119m, alertname: TfknotSourceStale, exp_alerts: []}

  - name: An object that stays unreadable fires
    interval: 1m
    input_series:
      - series: 'tfknot_source_unreadable_objects{job="tfknot", source="s3://states"}'
        values: 1x20 0x10 2x90
    alert_rule_test:
      - {eval_time: 20m, alertname: TfknotUnreadableObjects, exp_alerts: []}
      - {eval_time: 80m, alertname: TfknotUnreadableObjects, exp_alerts: []}
      - eval_time: 100m
        alertname: TfknotUnreadableObjects
        exp_alerts:
          - exp_labels: {job: "tfknot", source: "s3://states", severity: "info"}
            exp_annotations:
              summary: s3://states holds states or plans that cannot be read
              description: The Sources page lists each with its cause. Their workspaces keep their last good figures.
              runbook_url: http://localhost:9787/runbook#tfknotunreadableobjects

  - name: A long queue is quiet while it moves, and fires when it stops
    interval: 1m
    input_series:
      - series: 'tfknot_jobs_oldest_due_timestamp_seconds{job="tfknot"}'
        values: 0x90
      - series: 'tfknot_jobs_total{job="tfknot", outcome="done"}'
        values: 0+5x50 250x40
    alert_rule_test:
      - {eval_time: 50m, alertname: TfknotJobsStuck, exp_alerts: []}
      - eval_time: 80m
        alertname: TfknotJobsStuck
        exp_alerts:
          - exp_labels: {job: "tfknot", severity: "warning"}
            exp_annotations:
              summary: tfknot's jobs wait, and none finishes
              description: New states and plans are not analysed. Look at the workers and the broker.
              runbook_url: http://localhost:9787/runbook#tfknotjobsstuck

  - name: An idle watcher is not stuck
    interval: 1m
    input_series:
      - series: 'tfknot_jobs_oldest_due_timestamp_seconds{job="tfknot"}'
        values: 0+60x60
      - series: 'tfknot_jobs_total{job="tfknot", outcome="done"}'
        values: 7x60
    alert_rule_test:
      - {eval_time: 60m, alertname: TfknotJobsStuck, exp_alerts: []}

  - name: A job that was set aside fires
    interval: 1m
    input_series:
      - series: 'tfknot_jobs_set_aside{job="tfknot"}'
        values: 0x30 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: TfknotJobsSetAside, exp_alerts: []}
      - eval_time: 50m
        alertname: TfknotJobsSetAside
        exp_alerts:
          - exp_labels: {job: "tfknot", severity: "warning"}
            exp_annotations:
              summary: tfknot gave up on a state or a plan
              description: Its analysis kept crashing, or running out of time or memory. The Sources page names it.
              runbook_url: http://localhost:9787/runbook#tfknotjobssetaside

  - name: A short Slack outage is quiet, and a long one fires
    interval: 1m
    input_series:
      - series: 'tfknot_alerts_oldest_undelivered_timestamp_seconds{job="tfknot"}'
        values: 0x19 1200+60x20 2400x50
    alert_rule_test:
      - {eval_time: 19m, alertname: TfknotSlackUndelivered, exp_alerts: []}
      - {eval_time: 60m, alertname: TfknotSlackUndelivered, exp_alerts: []}
      - eval_time: 80m
        alertname: TfknotSlackUndelivered
        exp_alerts:
          - exp_labels: {job: "tfknot", severity: "warning"}
            exp_annotations:
              summary: tfknot's alerts do not reach Slack or another receiver
              description: tfknot keeps trying to send them. `tfknot check` tries each receiver.
              runbook_url: http://localhost:9787/runbook#tfknotslackundelivered

  - name: A repository fires after half an hour of failed polls
    interval: 1m
    input_series:
      - series: 'tfknot_repository_up{job="tfknot", repository="infra"}'
        values: 1x10 0x60
    alert_rule_test:
      - {eval_time: 30m, alertname: TfknotRepositoryFailing, exp_alerts: []}
      - eval_time: 50m
        alertname: TfknotRepositoryFailing
        exp_alerts:
          - exp_labels: {job: "tfknot", repository: "infra", severity: "warning"}
            exp_annotations:
              summary: infra is not being read
              description: Its new commits and pull requests are not predicted. The Sources page says why.
              runbook_url: http://localhost:9787/runbook#tfknotrepositoryfailing

  - name: Wrong predictions fire only when they are several, and more than a tenth
    interval: 1m
    input_series:
      - series: 'tfknot_scored_plans_total{job="tfknot", namespace="often", agreement="wrong"}'
        values: 0x9 6x120
      - series: 'tfknot_scored_plans_total{job="tfknot", namespace="often", agreement="right"}'
        values: 0x9 20x120
      - series: 'tfknot_scored_plans_total{job="tfknot", namespace="rarely", agreement="wrong"}'
        values: 0x9 6x120
      - series: 'tfknot_scored_plans_total{job="tfknot", namespace="rarely", agreement="right"}'
        values: 0x9 200x120
      - series: 'tfknot_scored_plans_total{job="tfknot", namespace="once", agreement="wrong"}'
        values: 0x9 1x120
    alert_rule_test:
      - {eval_time: 30m, alertname: TfknotPredictionsWrong, exp_alerts: []}
      - eval_time: 100m
        alertname: TfknotPredictionsWrong
        exp_alerts:
          - exp_labels: {job: "tfknot", namespace: "often", severity: "info"}
            exp_annotations:
              summary: tfknot's predictions often differ from the real plans
              description: More than one in ten of the week's predictions differed from the real plan, though tfknot was sure. The Score page names the resource types.
              runbook_url: http://localhost:9787/runbook#tfknotpredictionswrong

  - name: A plan's critical finding fires after a day, and its warning never
    interval: 1m
    input_series:
      - series: 'tfknot_workspace_plan_findings{job="tfknot", source="main", workspace="app", severity="critical"}'
        values: 1x1500
      - series: 'tfknot_workspace_plan_findings{job="tfknot", source="main", workspace="dns", severity="warning"}'
        values: 1x1500
    alert_rule_test:
      - {eval_time: 23h, alertname: TfknotHarmfulProposal, exp_alerts: []}
      - eval_time: 25h
        alertname: TfknotHarmfulProposal
        exp_alerts:
          - exp_labels: {job: "tfknot", source: "main", workspace: "app", severity: "info"}
            exp_annotations:
              summary: A pull request or plan for app has had a critical finding for a day
              description: Applying it would fail, lose data or destroy something needlessly. The workspace's page names it, and says what to change.
              workspace_url: http://localhost:9787/goto?source=main&workspace=app
              runbook_url: http://localhost:9787/runbook#tfknotharmfulproposal

  - name: A harmful release fires, and neither a harmless one nor an upgrade that someone tried
    interval: 1m
    input_series:
      - series: 'tfknot_upgrade_workspaces{job="tfknot", instance="a", upgrade="acme/vpc/aws 2.0.0", trigger="release", outcome="fails"}'
        values: 2x30
      - series: 'tfknot_upgrade_workspaces{job="tfknot", instance="b", upgrade="acme/vpc/aws 2.0.0", trigger="release", outcome="fails"}'
        values: 2x30
      - series: 'tfknot_upgrade_workspaces{job="tfknot", upgrade="acme/vpc/aws 2.0.0", trigger="release", outcome="destroys"}'
        values: 1x30
      - series: 'tfknot_upgrade_workspaces{job="tfknot", upgrade="acme/dns/aws 1.1.0", trigger="release", outcome="changes"}'
        values: 9x30
      - series: 'tfknot_upgrade_workspaces{job="tfknot", upgrade="terraform 1.15.5", trigger="request", outcome="fails"}'
        values: 9x30
    alert_rule_test:
      - {eval_time: 10m, alertname: TfknotHarmfulRelease, exp_alerts: []}
      - eval_time: 20m
        alertname: TfknotHarmfulRelease
        exp_alerts:
          - exp_labels: {job: "tfknot", upgrade: "acme/vpc/aws 2.0.0", severity: "info"}
            exp_annotations:
              summary: Upgrading to acme/vpc/aws 2.0.0 would fail or destroy something in 3 of your workspaces
              description: This is a new release of a module that they use. The Modules page shows what it would do to each.
              runbook_url: http://localhost:9787/runbook#tfknotharmfulrelease
