apiVersion: v1
kind: ConfigMap
{{ include "tfknot.metadata" (dict "root" .) }}
data:
  tfknot.yaml: |
    {{- include "tfknot.settings" . | nindent 4 }}
