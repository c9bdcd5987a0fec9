{{- define "tfknot.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Short enough to leave room for a suffix such as -worker. */}}
{{- define "tfknot.fullname" -}}
{{- $name := include "tfknot.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- default $full .Values.fullnameOverride | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{- define "tfknot.selectorLabels" -}}
app.kubernetes.io/name: {{ include "tfknot.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tfknot.labels" -}}
{{ include "tfknot.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes root, and optionally suffix, namespace, labels and annotations. */}}
{{- define "tfknot.metadata" -}}
metadata:
  name: {{ include "tfknot.fullname" .root }}{{ .suffix }}
  namespace: {{ default .root.Release.Namespace .namespace | quote }}
  labels:
    {{- merge (include "tfknot.labels" .root | fromYaml) (default dict .labels) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{- define "tfknot.image" -}}
{{- with .Values.image -}}
{{- list .registry .repository | compact | join "/" -}}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ default $.Chart.AppVersion .tag }}{{ end -}}
{{- end -}}
{{- end -}}

{{- define "tfknot.serviceAccountName" -}}
{{- with .Values.serviceAccount -}}
{{- default (ternary (include "tfknot.fullname" $) "default" .create) .name -}}
{{- end -}}
{{- end -}}

{{- define "tfknot.replicas" -}}
{{- if kindIs "invalid" .Values.replicaCount -}}
{{- if .Values.database.existingSecret }}2{{ else }}1{{ end -}}
{{- else -}}
{{- .Values.replicaCount -}}
{{- end -}}
{{- end -}}

{{- define "tfknot.pathPrefix" -}}
{{- if .Values.ingress.enabled }}{{ trimSuffix "/" .Values.ingress.path }}{{ end -}}
{{- end -}}

{{/* Where links start. With no address of its own, tfknot is reached by port-forward. */}}
{{- define "tfknot.url" -}}
{{- if .Values.config.public_url -}}
{{- $url := trimSuffix "/" .Values.config.public_url -}}
{{- $url }}{{ if not (urlParse $url).path }}{{ include "tfknot.pathPrefix" . }}{{ end -}}
{{- else if .Values.ingress.enabled -}}
http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}{{ include "tfknot.pathPrefix" . }}
{{- else -}}
http://localhost:9787
{{- end -}}
{{- end -}}

{{- define "tfknot.settings" -}}
{{- $settings := deepCopy .Values.config -}}
{{- $_ := set $settings "public_url" (include "tfknot.url" .) -}}
{{- if .Values.allowUnauthenticated }}{{ $_ := set $settings "allow_unauthenticated" true }}{{ end -}}
{{- if .Values.providerTables.volume }}{{ $_ := set $settings "provider_tables" "/etc/tfknot-providers" }}{{ end -}}
{{- toYaml $settings -}}
{{- end -}}
