# Every replica exports the same series, so each rule takes `max by` first.
# The chart rewrites the job selector and the address in the links.
groups:
  - name: tfknot-workspaces
    rules:
      - alert: TfknotCriticalFinding
        expr: max by (job, namespace, source, workspace) (tfknot_workspace_findings{job="tfknot", severity="critical"}) > 0
        for: 15m
        # A workspace that will fail at its next change is no reason to wake someone.
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workspace }} has a critical finding"
          description: A plan or an apply of this workspace is likely to fail, or to take very long. Its page says why, and what to change.
          workspace_url: &workspace http://localhost:9787/goto?source={{ urlquery $labels.source }}&workspace={{ urlquery $labels.workspace }}
          runbook_url: http://localhost:9787/runbook#tfknotcriticalfinding

      - alert: TfknotBudgetRunningOut
        # Only with an open warning, so that silences and ignored rules hold here too.
        expr: |
          (min by (job, namespace, source, workspace) (
            tfknot_workspace_budget_forecast_timestamp_seconds{job="tfknot"} - time() > 0
          ) < 14 * 86400)
          and on (job, namespace, source, workspace) tfknot_workspace_findings{job="tfknot", severity="warning"} > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.workspace }} passes a budget within two weeks"
          description: At its present growth this workspace passes its limit for plan time or for dependencies between instances. Its page names the resources that grow.
          workspace_url: *workspace
          runbook_url: http://localhost:9787/runbook#tfknotbudgetrunningout

      - alert: TfknotPlanOverBudget
        # Only with an open finding, so that silences and ignored rules hold here too.
        expr: |
          (max by (job, namespace, source, workspace) (tfknot_workspace_plan_seconds{job="tfknot"})
          > max by (job, namespace, source, workspace) (tfknot_workspace_plan_budget_seconds{job="tfknot"}))
          and on (job, namespace, source, workspace) tfknot_workspace_findings{job="tfknot", severity!="info"} > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Every plan of {{ $labels.workspace }} takes about {{ $value | humanizeDuration }}"
          description: The estimated CPU time of a plan with no change is over its budget. The workspace's page gives the causes and their fixes.
          workspace_url: *workspace
          runbook_url: http://localhost:9787/runbook#tfknotplanoverbudget

      - alert: TfknotHarmfulProposal
        # The author is told at once. This is for a pull request that stays as it is.
        expr: max by (job, namespace, source, workspace) (tfknot_workspace_plan_findings{job="tfknot", severity="critical"}) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "A pull request or plan for {{ $labels.workspace }} has had a critical finding for a day"
          description: Applying it would fail, lose data or destroy something needlessly. The workspace's page names it, and says what to change.
          workspace_url: *workspace
          runbook_url: http://localhost:9787/runbook#tfknotharmfulproposal

      - alert: TfknotHarmfulRelease
        expr: sum by (job, namespace, upgrade) (max by (job, namespace, upgrade, outcome) (tfknot_upgrade_workspaces{job="tfknot", trigger="release", outcome=~"fails|destroys"})) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Upgrading to {{ $labels.upgrade }} would fail or destroy something in {{ $value }} of your workspaces"
          description: This is a new release of a module that they use. The Modules page shows what it would do to each.
          runbook_url: http://localhost:9787/runbook#tfknotharmfulrelease

  - name: tfknot-health
    rules:
      - alert: TfknotDown
        expr: absent(up{job="tfknot"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus reaches no tfknot replica
          description: No workspace is watched, and its other alerts cannot fire. Read the logs of the pod or process, where a wrong setting is named on the last line.
          runbook_url: http://localhost:9787/runbook#tfknotdown

      - alert: TfknotDatabaseDown
        expr: max by (job, namespace) (tfknot_database_up{job="tfknot"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: tfknot cannot reach its database
          description: Nothing is analysed or sent until it is back. `tfknot check` names the cause.
          runbook_url: http://localhost:9787/runbook#tfknotdatabasedown

      - alert: TfknotSourceStale
        expr: |
          time() - max by (job, namespace, source) (tfknot_source_last_success_timestamp_seconds{job="tfknot"})
          > on (job, namespace) group_left () 600 + 3 * max by (job, namespace) (tfknot_poll_interval_seconds{job="tfknot"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} is not being read"
          description: It has not been listed in full lately, so what tfknot says of its workspaces is old. `tfknot check` names the missing permission.
          runbook_url: http://localhost:9787/runbook#tfknotsourcestale

      - alert: TfknotRepositoryFailing
        expr: max by (job, namespace, repository) (tfknot_repository_up{job="tfknot"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repository }} is not being read"
          description: Its new commits and pull requests are not predicted. The Sources page says why.
          runbook_url: http://localhost:9787/runbook#tfknotrepositoryfailing

      - alert: TfknotPredictionsWrong
        # Drift counts as a miss too, so a few are no fault.
        expr: |
          max by (job, namespace) (increase(tfknot_scored_plans_total{job="tfknot", agreement="wrong"}[7d])) > 3
          > 0.1 * sum by (job, namespace) (max by (job, namespace, agreement) (increase(tfknot_scored_plans_total{job="tfknot"}[7d])))
        for: 1h
        labels: {severity: info}
        annotations:
          summary: tfknot's predictions often differ from the real plans
          description: More than one in ten of the week's predictions differed from the real plan, though tfknot was sure. The Score page names the resource types.
          runbook_url: http://localhost:9787/runbook#tfknotpredictionswrong

      - alert: TfknotUnreadableObjects
        expr: max by (job, namespace, source) (tfknot_source_unreadable_objects{job="tfknot"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.source }} holds states or plans that cannot be read"
          description: The Sources page lists each with its cause. Their workspaces keep their last good figures.
          runbook_url: http://localhost:9787/runbook#tfknotunreadableobjects

      - alert: TfknotJobsStuck
        # A long queue that moves, as in a first scan, is no fault.
        expr: |
          time() - max by (job, namespace) (tfknot_jobs_oldest_due_timestamp_seconds{job="tfknot"}) > 900
          unless max by (job, namespace) (increase(tfknot_jobs_total{job="tfknot", outcome="done"}[15m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: tfknot's jobs wait, and none finishes
          description: New states and plans are not analysed. Look at the workers and the broker.
          runbook_url: http://localhost:9787/runbook#tfknotjobsstuck

      - alert: TfknotJobsSetAside
        expr: max by (job, namespace) (tfknot_jobs_set_aside{job="tfknot"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: tfknot gave up on a state or a plan
          description: Its analysis kept crashing, or running out of time or memory. The Sources page names it.
          runbook_url: http://localhost:9787/runbook#tfknotjobssetaside

      - alert: TfknotSlackUndelivered
        expr: time() - max by (job, namespace) (tfknot_alerts_oldest_undelivered_timestamp_seconds{job="tfknot"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: tfknot's alerts do not reach Slack or another receiver
          description: tfknot keeps trying to send them. `tfknot check` tries each receiver.
          runbook_url: http://localhost:9787/runbook#tfknotslackundelivered
