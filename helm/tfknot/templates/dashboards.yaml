{{- with .Values.dashboards }}
{{- if .enabled }}
{{- range $path, $_ := $.Files.Glob "dashboards/*.json" }}
{{- $suffix := base $path | trimPrefix "tfknot" | trimSuffix ".json" | printf "-dashboard%s" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tfknot.metadata" (merge (dict "root" $ "suffix" $suffix) $.Values.dashboards) }}
data:
  {{ base $path }}: |
    {{- $.Files.Get $path | replace "http://localhost:9787" (include "tfknot.url" $) | trim | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
