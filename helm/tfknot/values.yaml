# No image is published: build the Dockerfile and push it to a registry of your own.
image:
  registry: ""
  repository: tfknot
  # The chart's appVersion if empty.
  tag: ""
  # Wins over the tag, as in sha256:...
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""

# tfknot's settings file (docs/configuration.md). It becomes a ConfigMap, so write each secret
# as ${NAME} and put NAME in existingSecret.
config:
  # - s3://acme-terraform-state
  # - {url: "tfe://app.terraform.io/acme", token: "${TFE_TOKEN}"}
  # docs/stores.md also has gs://, az:// and gitlab://, and S3's events.
  sources: []
  # Keep workers x job_memory_mib, plus 512 MiB, under the memory limit.
  workers: 2
  job_memory_mib: 1536
  log_format: json
  # Predict each pull request, and tell the forge (docs/repositories.md).
  # repositories:
  #   - {url: "https://github.com/acme/infra.git", token: "${GITHUB_TOKEN}", commit_status: true, comment: true}
  # The hosts that tfknot may fetch remote modules from. Without them it cannot see those modules.
  # module_hosts: [registry.terraform.io, github.com]
  # Try each new release of a module on the workspaces that use it (docs/upgrades.md).
  # watch_releases: true
  # Receivers besides Slack, and the routes to them (docs/alerts.md).
  # receivers:
  #   - {name: pager, type: apprise, url: "pagerduty://${PAGERDUTY_KEY}@tfknot"}
  # routes:
  #   - {min_severity: critical, receiver: pager, continue: true}

# Watch a built-in sample fleet, to try the chart with no AWS account.
demo: false

# A Secret whose keys become environment variables. It must hold TFKNOT_API_TOKEN, and may hold
# TFKNOT_SLACK_WEBHOOK_URL and the like. If empty, the chart makes a Secret with a random token.
existingSecret: ""
# Run with no token. Outside the cluster this also needs behindAuthenticatingProxy.
allowUnauthenticated: false
behindAuthenticatingProxy: false

# With no database: one pod, SQLite on a volume. With a database and a broker: API replicas and Celery workers.
database:
  # Its key holds postgresql://user:password@host/name
  existingSecret: ""
  key: url
broker:
  # Its key holds redis://:password@host:6379/0
  existingSecret: ""
  key: url

# API replicas. If null: 1 with no database, and 2 with one.
replicaCount: null
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 4Gi}

worker:
  replicaCount: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}

# For SQLite. The claim outlives `helm uninstall`.
persistence:
  enabled: true
  existingClaim: ""
  storageClass: ""
  size: 10Gi

# For config.repositories.
git:
  # A Secret whose keys become files in /etc/tfknot-git, for ssh_key_file and known_hosts_file.
  existingSecret: ""
  # Each pod's clones and modules, which hold source text. They are fetched again when a pod is replaced.
  cacheSizeLimit: 10Gi

# What `tfknot learn --out` wrote, mounted in every pod. It also sets config.provider_tables.
providerTables:
  # Any volume source, such as {persistentVolumeClaim: {claimName: tfknot-tables}}.
  volume: {}

serviceAccount:
  create: true
  name: ""
  # For IRSA, eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/tfknot
  # docs/deploy.md has the annotations of GKE and AKS.
  annotations: {}

service:
  type: ClusterIP
  port: 9787
  annotations: {}

# Routes the pages and the API, and not /metrics, which has no token. It also sets config.public_url.
ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  # Such as /tfknot. No rewrite is needed.
  path: /
  # The Secret with the host's certificate.
  tlsSecret: ""

# kube-prometheus-stack selects these two only with the label `release: <its release name>`.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 60s
  scrapeTimeout: 10s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []
  # Your copy of docs/runbook.md. If empty, the one that tfknot serves.
  runbookUrl: ""

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the HTTP port: add your ingress controller and Prometheus.
  from:
    - podSelector: {}
  # Egress rules for the stores and their sign-in, SQS, git and module hosts, receivers, the database and the broker; DNS is added. If empty, egress is open.
  egress: []

# Made for each Deployment with more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# If empty, replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
