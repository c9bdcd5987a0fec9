{{/* The pod template of both Deployments. Takes root and component (api or worker). */}}
{{- define "tfknot.pod" -}}
{{- $root := .root }}
{{- $values := .root.Values }}
{{- $name := include "tfknot.fullname" .root }}
{{- $api := eq .component "api" -}}
metadata:
  labels:
    {{- merge (dict "app.kubernetes.io/component" .component) (include "tfknot.labels" $root | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/config" (include "tfknot.settings" $root | sha256sum)) $values.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "tfknot.serviceAccountName" $root }}
  # IRSA mounts a token of its own; tfknot never calls Kubernetes.
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- if get $values . }}
  {{- pick $values . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if not $values.affinity }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "tfknot.selectorLabels" $root | nindent 16 }}
                app.kubernetes.io/component: {{ .component }}
  {{- end }}
  containers:
    - name: tfknot
      image: {{ include "tfknot.image" $root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [tfknot]
      args: [{{ ternary "serve" "worker" $api }}{{ if $values.demo }}, --demo{{ end }}]
      securityContext:
        {{- toYaml $values.securityContext | nindent 8 }}
      resources:
        {{- ternary $values.resources $values.worker.resources $api | toYaml | nindent 8 }}
      env:
        - {name: TFKNOT_CONFIG, value: /etc/tfknot/tfknot.yaml}
        - {name: TFKNOT_DATA_DIR, value: /var/lib/tfknot}
        - {name: TFKNOT_CACHE_DIR, value: /var/cache/tfknot}
        - {name: TFKNOT_LISTEN, value: "0.0.0.0:9787"}
        {{- if not $values.allowUnauthenticated }}
        # Named, so that a Secret without this key stops the pod.
        - name: TFKNOT_API_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ default $name $values.existingSecret | quote }}, key: TFKNOT_API_TOKEN}
        {{- end }}
        {{- range $variable, $secret := dict "TFKNOT_DATABASE_URL" $values.database "TFKNOT_BROKER_URL" $values.broker }}
        {{- if $secret.existingSecret }}
        - name: {{ $variable }}
          valueFrom:
            secretKeyRef: {name: {{ quote $secret.existingSecret }}, key: {{ quote $secret.key }}}
        {{- end }}
        {{- end }}
        {{- with $values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if or $values.existingSecret $values.extraEnvFrom }}
      envFrom:
        {{- with $values.existingSecret }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
        {{- with $values.extraEnvFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- if $api }}
      ports:
        - {name: http, containerPort: 9787}
      # Ten minutes, for a long migration or for waiting on another replica's.
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 120
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 20
        timeoutSeconds: 10
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 5
      {{- else }}
      # A worker has no port: it touches this file while it takes jobs, or the broker shows that none waits.
      startupProbe:
        exec: &alive
          command: [sh, -c, "find /tmp/tfknot-worker-alive -mmin -2 | grep -q ."]
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 120
      livenessProbe:
        exec: *alive
        periodSeconds: 60
        timeoutSeconds: 5
        failureThreshold: 5
      {{- end }}
      volumeMounts:
        - {name: config, mountPath: /etc/tfknot, readOnly: true}
        - {name: data, mountPath: /var/lib/tfknot}
        - {name: tmp, mountPath: /tmp}
        - {name: git-cache, mountPath: /var/cache/tfknot}
        {{- if $values.git.existingSecret }}
        - {name: git-keys, mountPath: /etc/tfknot-git, readOnly: true}
        {{- end }}
        {{- if $values.providerTables.volume }}
        - {name: provider-tables, mountPath: /etc/tfknot-providers, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ $name }}}
    - name: data
      {{- if and $values.persistence.enabled (not $values.database.existingSecret) }}
      persistentVolumeClaim: {claimName: {{ default $name $values.persistence.existingClaim | quote }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    - name: tmp
      emptyDir: {}
    - name: git-cache
      emptyDir: {sizeLimit: {{ $values.git.cacheSizeLimit | quote }}}
    {{- with $values.git.existingSecret }}
    # The files are root's, and the pod's fsGroup may read them: ssh accepts such a key.
    - name: git-keys
      secret: {secretName: {{ quote . }}, defaultMode: 0440}
    {{- end }}
    {{- with $values.providerTables.volume }}
    - name: provider-tables
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
