{{- if not (or .Values.existingSecret .Values.allowUnauthenticated) }}
{{- /* An upgrade keeps the token. `helm template` cannot look it up, so GitOps needs existingSecret. */}}
{{- $present := lookup "v1" "Secret" .Release.Namespace (include "tfknot.fullname" .) }}
apiVersion: v1
kind: Secret
{{ include "tfknot.metadata" (dict "root" .) }}
data:
  TFKNOT_API_TOKEN: {{ dig "data" "TFKNOT_API_TOKEN" "" $present | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
