{{- $components := dict "api" (include "tfknot.replicas" .) }}
{{- if .Values.broker.existingSecret }}
{{- $_ := set $components "worker" .Values.worker.replicaCount }}
{{- end }}
{{- range $component, $replicas := $components }}
{{- $labels := dict "app.kubernetes.io/component" $component }}
{{- $metadata := include "tfknot.metadata" (dict "root" $ "suffix" (ternary "" "-worker" (eq $component "api")) "labels" $labels) }}
{{- $selector := merge (include "tfknot.selectorLabels" $ | fromYaml) $labels | toYaml }}
---
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  replicas: {{ $replicas }}
  strategy:
    {{- if $.Values.database.existingSecret }}
    # Each pod migrates as it starts, under a lock in the database, so they may start together.
    type: RollingUpdate
    {{- else }}
    # Two pods must never hold the SQLite file at once.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- include "tfknot.pod" (dict "root" $ "component" $component) | nindent 4 }}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int $replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ $metadata }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
