{{- with .Values.ingress }}
{{- if .enabled }}
{{- $prefix := include "tfknot.pathPrefix" $ }}
{{- /* Each route by name, so that /metrics, which needs no token and lists every workspace, stays inside. */}}
{{- $paths := dict (printf "%s/" $prefix) "Exact" }}
{{- if $prefix }}{{ $_ := set $paths $prefix "Exact" }}{{ end }}
{{- range list "api" "analyses" "docs" "goto" "healthz" "links" "manual" "modules" "plans" "rules" "runbook" "score" "sign-in" "sign-out" "silences" "sources" "workspaces" }}
{{- $_ := set $paths (printf "%s/%s" $prefix .) "Prefix" }}
{{- end }}
{{- $_ := set $paths (printf "%s/openapi.json" $prefix) "Exact" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "tfknot.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $path, $type := $paths }}
          - path: {{ $path }}
            {{- /* Some versions of ingress-nginx refuse any other character, such as a dot, in an Exact or Prefix path. */}}
            pathType: {{ ternary $type "ImplementationSpecific" (regexMatch "^[A-Za-z0-9/_-]*$" $path) }}
            backend:
              service: {name: {{ include "tfknot.fullname" $ }}, port: {name: http}}
          {{- end }}
{{- end }}
{{- end }}
