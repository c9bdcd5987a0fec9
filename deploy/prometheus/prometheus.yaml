global:
  scrape_interval: 15s
rule_files:
  - alerts.yaml
scrape_configs:
  # The alert rules look for this job name.
  - job_name: tfknot
    static_configs:
      - targets: ["tfknot:9787"]
