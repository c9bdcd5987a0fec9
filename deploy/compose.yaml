# A trial stack with sample states: docker compose -f deploy/compose.yaml up --build
# Its passwords are public, so every port is published on the loopback address only.
name: tfknot

x-tfknot: &tfknot
  build: ..
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  environment:
    TFKNOT_SOURCES: ${TFKNOT_SOURCES:-s3://tfknot-demo}
    TFKNOT_POLL_INTERVAL: "15"
    TFKNOT_WORKERS: "2"
    TFKNOT_PUBLIC_URL: http://localhost:9787
    TFKNOT_API_TOKEN: ${TFKNOT_API_TOKEN:-tfknot-trial}
    TFKNOT_SLACK_WEBHOOK_URL: ${TFKNOT_SLACK_WEBHOOK_URL:-}
    TFKNOT_DATABASE_URL: postgresql://tfknot:tfknot-trial@postgres:5432/tfknot
    TFKNOT_BROKER_URL: redis://redis:6379/0
    AWS_ENDPOINT_URL: http://s3:9000
    AWS_ACCESS_KEY_ID: tfknot
    AWS_SECRET_ACCESS_KEY: tfknot-trial
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    # For gs://, az://, tfe:// and gitlab:// sources (docs/stores.md). An empty one counts as unset.
    GOOGLE_CREDENTIALS: ${GOOGLE_CREDENTIALS:-}
    ARM_SAS_TOKEN: ${ARM_SAS_TOKEN:-}
    TFE_TOKEN: ${TFE_TOKEN:-}
    GITLAB_TOKEN: ${GITLAB_TOKEN:-}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    seed: {condition: service_completed_successfully}

services:
  tfknot:
    <<: *tfknot
    command: [serve]
    ports: ["127.0.0.1:9787:9787"]

  worker:
    <<: *tfknot
    command: [worker]
    healthcheck:
      test: [CMD, sh, -c, "find /tmp/tfknot-worker-alive -mmin -2 | grep -q ."]

  seed:
    <<: *tfknot
    entrypoint: [python]
    command: [/seed.py, tfknot-demo]
    volumes: ["./seed.py:/seed.py:ro"]
    depends_on: [s3]
    restart: "no"
    healthcheck: {disable: true}

  postgres:
    image: postgres:16.10-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: tfknot
      POSTGRES_PASSWORD: tfknot-trial
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: the server that runs during the first set-up listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tfknot]
      interval: 2s
      retries: 30

  redis:
    image: redis:7.4.6-alpine
    restart: unless-stopped
    # The queue is only a hint, so nothing is saved.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    restart: unless-stopped
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: tfknot
      MINIO_ROOT_PASSWORD: tfknot-trial
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["s3:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/tfknot/rules/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tfknot-fleet.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/tfknot.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/tfknot.yaml:ro
      - ../helm/tfknot/dashboards:/etc/grafana/dashboards:ro

volumes:
  postgres:
  prometheus:
  s3:
