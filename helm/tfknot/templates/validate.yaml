{{/* Makes no object: it refuses values that would expose the API, leak a secret or corrupt SQLite. */}}
{{- $exposed := or .Values.ingress.enabled (ne .Values.service.type "ClusterIP") }}
{{- if and .Values.allowUnauthenticated $exposed (not .Values.behindAuthenticatingProxy) }}
{{- fail "allowUnauthenticated with an Ingress, NodePort or LoadBalancer opens the API to anyone. Keep the token, or set behindAuthenticatingProxy if something in front signs users in." }}
{{- end }}
{{- if and .Values.broker.existingSecret (not .Values.database.existingSecret) }}
{{- fail "broker.existingSecret needs database.existingSecret: workers cannot share SQLite." }}
{{- end }}
{{- if and (gt (int (include "tfknot.replicas" .)) 1) (not .Values.database.existingSecret) }}
{{- fail "replicaCount above 1 needs database.existingSecret: pods cannot share SQLite." }}
{{- end }}
{{- if and .Values.demo (or .Values.database.existingSecret .Values.config.sources) }}
{{- fail "demo brings its own source and database: turn it off to use config.sources or database.existingSecret." }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "ingress.enabled needs ingress.host." }}
{{- end }}

{{- $instead := dict
  "listen" "service.port"
  "data_dir" "persistence"
  "cache_dir" "git.cacheSizeLimit"
  "path_prefix" "ingress.path, or a path in config.public_url"
  "allow_unauthenticated" "allowUnauthenticated"
  "api_token" "TFKNOT_API_TOKEN in existingSecret"
  "slack_webhook_url" "TFKNOT_SLACK_WEBHOOK_URL in existingSecret"
  "slack_bot_token" "TFKNOT_SLACK_BOT_TOKEN in existingSecret"
  "passphrase" "TFKNOT_PASSPHRASE in existingSecret"
  "database_url" "database.existingSecret"
  "broker_url" "broker.existingSecret" }}
{{- range $key, $value := $instead }}
{{- if hasKey $.Values.config $key }}
{{- fail (printf "config.%s is not for the chart: use %s." $key $value) }}
{{- end }}
{{- end }}

{{- $secrets := list }}
{{- range .Values.config.routes }}{{ $secrets = append $secrets .webhook_url }}{{ end }}
{{- range .Values.config.receivers }}
{{- $secrets = concat $secrets (list .webhook_url .bot_token .secret (ternary .url nil (eq (toString .type) "apprise"))) }}
{{- end }}
{{- range .Values.config.sources }}
{{- if kindIs "map" . }}
{{- range pick . "passphrases" "sse_customer_key" "encryption_key" "token" "access_token" "access_key" "sas_token" }}
{{- $secrets = concat $secrets (ternary . (list .) (kindIs "slice" .)) }}
{{- end }}
{{- /* Google's credentials may be the path of a mounted file. */}}
{{- if not (hasPrefix "/" (toString .credentials)) }}{{ $secrets = append $secrets .credentials }}{{ end }}
{{- end }}
{{- end }}
{{- range .Values.config.repositories }}
{{- if kindIs "map" . }}{{ $secrets = append $secrets .token }}{{ end }}
{{- end }}
{{- range .Values.config.module_tokens }}{{ $secrets = append $secrets . }}{{ end }}
{{- range compact $secrets }}
{{- if not (contains "${" (toString .)) }}
{{- fail "config holds a webhook_url, a receiver's secret or Apprise URL, a passphrase, a token or a key, which would land in a ConfigMap. Write ${NAME} and put NAME in existingSecret." }}
{{- end }}
{{- end }}
