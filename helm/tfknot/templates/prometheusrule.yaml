{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $url := include "tfknot.url" $ }}
{{- $text := $.Files.Get "rules/alerts.yaml" }}
{{- range .disabled }}
{{- if not (contains (printf "alert: %s\n" .) $text) }}
{{- fail (printf "prometheusRule.disabled: there is no alert named %s." .) }}
{{- end }}
{{- end }}
{{- /* A ServiceMonitor names the job after the Service. Rules see only their own release. */}}
{{- $selector := printf "job=%q, namespace=%q" (include "tfknot.fullname" $) $.Release.Namespace }}
{{- $text = $text
  | replace "job=\"tfknot\"" $selector
  | replace "http://localhost:9787/runbook" (default (printf "%s/runbook" $url) .runbookUrl)
  | replace "http://localhost:9787" $url }}
{{- $groups := list }}
{{- range $group := (fromYaml $text).groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if not (has .alert $.Values.prometheusRule.disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- if $rules }}{{ $groups = append $groups (set $group "rules" $rules) }}{{ end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "tfknot.metadata" (dict "root" $ "labels" .labels) }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
