apiVersion: 1
providers:
  - name: tfknot
    type: file
    folder: tfknot
    options:
      path: /etc/grafana/dashboards
