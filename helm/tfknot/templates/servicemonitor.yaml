{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "tfknot.metadata" (dict "root" $ "labels" .labels) }}
spec:
  selector:
    matchLabels:
      {{- include "tfknot.selectorLabels" $ | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- pick . "interval" "scrapeTimeout" "relabelings" "metricRelabelings" | toYaml | nindent 6 }}
{{- end }}
{{- end }}
