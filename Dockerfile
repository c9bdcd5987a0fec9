ARG PYTHON_IMAGE=python:3.11.14-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
ENV PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# The dependencies come first, so that a change of code reuses their layer.
COPY requirements.txt ./
RUN python -m venv /opt/tfknot \
    && /opt/tfknot/bin/pip install --no-cache-dir --only-binary :all: --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY core core
COPY connectors connectors
COPY workers workers
COPY service service
COPY docs docs
RUN /opt/tfknot/bin/pip install --no-cache-dir --no-deps . \
    && /opt/tfknot/bin/pip check \
    && mkdir -p /var/lib/tfknot

FROM ${PYTHON_IMAGE}
LABEL org.opencontainers.image.title="tfknot" \
      org.opencontainers.image.description="Warns before a Terraform or OpenTofu workspace becomes impossible to plan or apply"
# git reads the repositories. ssh refuses to run as a user who has no name.
# The versions are those of the base image's release, whose mirror keeps only the latest.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --no-log-init --uid 10001 --user-group --home-dir /tmp tfknot
COPY --from=build /opt/tfknot /opt/tfknot
COPY --from=build --chown=10001:10001 /var/lib/tfknot /var/lib/tfknot
ENV PATH=/opt/tfknot/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    TFKNOT_DATA_DIR=/var/lib/tfknot \
    TFKNOT_LISTEN=0.0.0.0:9787
USER 10001:10001
WORKDIR /var/lib/tfknot
EXPOSE 9787
# http.client rather than urllib, which would send the request to HTTP_PROXY.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TFKNOT_LISTEN'].rpartition(':')[2])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tfknot"]
CMD ["serve"]
