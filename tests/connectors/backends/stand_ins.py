"""Loopback stand-ins for the parts of each store's API that tfknot calls, written from the makers' API docs.

Each is also a driver for the contract: it writes, locks and deletes states as the store's backend would.
"""

import base64
import hashlib
import itertools
import json
import re
import time
from datetime import UTC, datetime
from email.utils import formatdate
from typing import NamedTuple
from xml.sax.saxutils import escape

from tests.workers.stand_ins import Answer, _StandIn

TOKEN = "planted-store-token"
AZURE_KEY = base64.b64encode(TOKEN.encode()).decode()
PAGE = 2


class Kept(NamedTuple):
    number: int
    body: bytes
    at: float

    @property
    def iso(self):
        return datetime.fromtimestamp(self.at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def as_json(document, status=200):
    return Answer(status, json.dumps(document).encode(), (("Content-Type", "application/json"),))


def part_of(body, wanted, headers=()):
    if not wanted:
        return Answer(200, body, headers)
    start, end = (int(number or len(body)) for number in wanted.removeprefix("bytes=").split("-"))
    part = body[start : end + 1]
    return Answer(206, part, (*headers, ("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(body)}")))


class VersionedStore(_StandIn):
    keeps_history = True

    def __init__(self):
        self.objects = {}
        """Each key's versions, newest first."""
        self.locked = set()
        self.status = None
        """Answers every request, if set."""
        self._numbers = itertools.count(1)

    @property
    def host(self):
        return self.url.removeprefix("http://")

    def put(self, key, body):
        self.objects[key] = [Kept(next(self._numbers), body, time.time()), *self.objects.get(key, [])]

    def delete(self, key):
        del self.objects[key]

    def lock(self, key):
        self.locked.add(key)

    def version(self, key, number=None):
        return next((each for each in self.objects.get(key, []) if number in (None, str(each.number))), None)

    def answer(self, path, query, headers, body):
        if self.status:
            return as_json({"error": {"message": TOKEN}, "errors": [{"detail": TOKEN}]}, self.status)
        return self.route(path, query, headers, body)


class GcsLayout:
    def key(self, name):
        return f"team/{name}.tfstate"

    def backend(self, name):
        access = {"storage_custom_endpoint": f"{self.url}/storage/v1/", "access_token": TOKEN}
        return "gcs", {"bucket": self.bucket, "prefix": "team", **access}, name

    @property
    def source(self):
        return {"url": f"gs://{self.bucket}/team", "endpoint_url": self.url, "access_token": TOKEN}

    @property
    def environment(self):
        return {"STORAGE_EMULATOR_HOST": self.url}


class Gcs(GcsLayout, VersionedStore):
    bucket = "states"
    permission = "storage.objects.list"
    customer_key = None

    def lock(self, key):
        self.put(key.replace(".tfstate", ".tflock"), b"{}")

    def route(self, path, query, headers, _body):
        key = path.partition(f"/b/{self.bucket}/o")[2][1:]
        if not key:
            return self._list(query)
        if not (version := self.version(key, query.get("generation"))):
            return as_json({"error": {"message": "No such object"}}, 404)
        if query.get("alt") != "media":
            return as_json(self._item(key, version))
        if headers["x-goog-encryption-key"] != self.customer_key:
            return Answer(400, b"The provided encryption key is incorrect")
        return part_of(version.body, headers["range"])

    def _item(self, key, version):
        item = {"name": key, "generation": version.number, "size": len(version.body), "timeCreated": version.iso}
        return item | ({"customerEncryption": {"encryptionAlgorithm": "AES256"}} if self.customer_key else {})

    def _list(self, query):
        items = [
            self._item(key, version)
            for key, versions in sorted(self.objects.items())
            if key.startswith(query.get("prefix", ""))
            for version in (versions[::-1] if query.get("versions") else versions[:1])
        ]
        start = int(query.get("pageToken", 0))
        more = {"nextPageToken": str(start + PAGE)} if start + PAGE < len(items) else {}
        return as_json({"items": items[start : start + PAGE], **more})


class AzureLayout:
    def key(self, name):
        return f"team/app.tfstateenv:{name}"

    def backend(self, name):
        place = {"storage_account_name": "acme", "container_name": self.container, "key": "team/app.tfstate"}
        return "azurerm", place, name

    @property
    def source(self):
        return {"url": f"az://acme/{self.container}/team", "endpoint_url": f"{self.url}/acme", "access_key": AZURE_KEY}

    @property
    def environment(self):
        connection = f"AccountName=acme;AccountKey={AZURE_KEY};BlobEndpoint={self.url}/acme"
        return {"AZURE_STORAGE_CONNECTION_STRING": connection}


class Azure(AzureLayout, VersionedStore):
    """An account with blob versioning, which Azurite lacks."""

    container = "states"
    permission = "Storage Blob Data Reader"

    def route(self, path, query, headers, _body):
        key = path.removeprefix(f"/acme/{self.container}")[1:]
        if not key:
            return self._list(query)
        version = next((each for each in self.objects.get(key, []) if query.get("versionid") in (None, each.iso)), None)
        if not version:
            return Answer(404, headers=(("x-ms-error-code", "BlobNotFound"),))
        properties = {"Last-Modified": formatdate(version.at, usegmt=True), "ETag": f'"{version.number}"'}
        properties |= {"x-ms-version-id": version.iso, "x-ms-blob-type": "BlockBlob"}
        return part_of(version.body, headers["x-ms-range"], tuple(properties.items()))

    def _list(self, query):
        blobs = [
            f"<Blob><Name>{escape(key)}</Name><VersionId>{version.iso}</VersionId><Properties>"
            f"<Last-Modified>{formatdate(version.at, usegmt=True)}</Last-Modified><Etag>{version.number}</Etag>"
            f"<Content-Length>{len(version.body)}</Content-Length><BlobType>BlockBlob</BlobType>"
            f"<Content-MD5>{base64.b64encode(hashlib.md5(version.body).digest()).decode()}</Content-MD5>"
            f"<LeaseStatus>{'locked' if key in self.locked else 'unlocked'}</LeaseStatus></Properties></Blob>"
            for key, versions in sorted(self.objects.items())
            if key.startswith(query.get("prefix", ""))
            for version in (versions[::-1] if query.get("include") == "versions" else versions[:1])
        ]
        start = int(query.get("marker", 0))
        page = f"<Blobs>{''.join(blobs[start : start + PAGE])}</Blobs>"
        more = f"<NextMarker>{start + PAGE if start + PAGE < len(blobs) else ''}</NextMarker>"
        xml = (
            f'<EnumerationResults ServiceEndpoint="{self.url}" ContainerName="states"><Prefix>{query.get("prefix", "")}'
        )
        xml += f"</Prefix>{page}{more}</EnumerationResults>"
        return Answer(200, xml.encode(), (("Content-Type", "application/xml"),))


class HcpTerraform(VersionedStore):
    """It answers 404, and not 403, for what the token may not see. A state is served after a redirect."""

    permission = "View all workspaces"
    may_read_states = True
    storage = None
    """The URL of another server, to which downloads are redirected."""

    def __init__(self):
        super().__init__()
        self.attributes = {}
        """Further ones, by a workspace's name or a version's number."""

    def key(self, name):
        return f"app-{name}"

    def backend(self, name):
        return "remote", {"hostname": self.host, "organization": "acme", "workspaces": {"prefix": "app-"}}, name

    @property
    def source(self):
        return {"url": f"tfe://{self.host}/acme", "endpoint_url": self.url, "token": TOKEN}

    @property
    def environment(self):
        return {f"TF_TOKEN_{self.host.replace('.', '_')}": TOKEN, "TFE_ADDRESS": self.url}

    def route(self, path, query, headers, _body):
        if headers["authorization"] != f"Bearer {TOKEN}":
            return as_json({"errors": [{"status": "401", "title": "unauthorized"}]}, 401)
        match path.strip("/").removeprefix("api/").removeprefix("v2/").split("/"):
            case ["organizations", "acme"]:
                return as_json({"data": {"id": "acme", "type": "organizations", "attributes": {"name": "acme"}}})
            case ["organizations", "acme", "workspaces"]:
                return self._page([self._workspace(key) for key in sorted(self.objects)], query)
            case ["organizations", "acme", "workspaces", key] if key in self.objects:
                return as_json({"data": self._workspace(key)})
            case ["workspaces", name, "current-state-version"] if self.may_read_states and self.version(name[3:]):
                return as_json({"data": self._state_version(name[3:], self.version(name[3:]))})
            case ["state-versions"] if self.may_read_states and query["filter[organization][name]"] == "acme":
                key = query["filter[workspace][name]"]
                return self._page([self._state_version(key, each) for each in self.objects[key]], query)
            case ["state-versions", name] if self.may_read_states:
                number, key = name.removeprefix("sv-").split("-", 1)
                return as_json({"data": self._state_version(key, self.version(key, number))})
            case ["state-versions", name, "hosted_state"]:
                return Answer(302, headers=(("Location", f"{self.storage or self.url}/object/{name}"),))
            case ["object", name]:
                number, key = name.removeprefix("sv-").split("-", 1)
                return Answer(200, self.version(key, number).body)
        return as_json({"errors": [{"status": "404", "title": "not found"}]}, 404)

    def _page(self, items, query):
        number = int(query["page[number]"])
        pagination = {"current-page": number, "next-page": number + 1 if number * PAGE < len(items) else None}
        return as_json({"data": items[(number - 1) * PAGE : number * PAGE], "meta": {"pagination": pagination}})

    def _workspace(self, key):
        latest = self.version(key)
        current = latest and {"id": f"sv-{latest.number}-{key}", "type": "state-versions"}
        attributes = {"name": key, "locked": key in self.locked, "updated-at": "2026-01-01T00:00:00.000Z"}
        attributes |= {"latest-change-at": latest and latest.iso, "trigger-patterns": None}
        attributes["permissions"] = {"can-read-state-versions": self.may_read_states}
        attributes |= self.attributes.get(key, {})
        relationships = {"current-state-version": {"data": current}}
        return {"id": f"ws-{key}", "type": "workspaces", "attributes": attributes, "relationships": relationships}

    def _state_version(self, key, version):
        name = f"sv-{version.number}-{key}"
        attributes = {"created-at": version.iso, "size": None, "status": "finalized"}
        attributes["hosted-state-download-url"] = f"{self.url}/api/state-versions/{name}/hosted_state"
        return {
            "id": name,
            "type": "state-versions",
            "attributes": attributes | self.attributes.get(version.number, {}),
        }


class GitLab(VersionedStore):
    """The project 42, acme/infra. A version's number stands for its serial."""

    permission = "read_api"
    lists_versions = True
    may_read_states = True

    def key(self, name):
        return name

    def backend(self, name):
        address = f"{self.url}/api/v4/projects/42/terraform/state/{name}"
        return "http", {"address": address, "username": "gitlab-ci-token", "password": TOKEN}, "default"

    @property
    def source(self):
        return {"url": f"gitlab://{self.host}/acme/infra", "endpoint_url": self.url, "token": TOKEN, "project_id": 42}

    @property
    def environment(self):
        return {"GITLAB_TOKEN": TOKEN, "CI_SERVER_URL": self.url}

    def route(self, path, _query, headers, body):
        scheme, _, credentials = headers["authorization"].partition(" ")
        is_basic = scheme == "Basic" and base64.b64decode(credentials).decode().endswith(f":{TOKEN}")
        if not (credentials == TOKEN or (is_basic and "/terraform/state/" in path)):
            return as_json({"message": "401 Unauthorized"}, 401)
        if path == "/api/graphql":
            return as_json(self._graphql(**json.loads(body)))
        found = re.fullmatch(
            r"/api/v4/projects/(?:42|acme/infra)(?:/terraform/state/([^/]+)(?:/versions/(\d+))?)?", path
        )
        if not found:
            return as_json({"message": "404 Project Not Found"}, 404)
        if not found[1]:
            return as_json({"id": 42, "path_with_namespace": "acme/infra"})
        if not self.may_read_states:
            return as_json({"message": "403 Forbidden"}, 403)
        version = self.version(found[1], found[2])
        return Answer(200, version.body) if version else as_json({"message": "404 Not found"}, 404)

    def _graphql(self, query, variables):
        visible = sorted(self.objects) if self.may_read_states else []
        name = variables.get("name")
        if not name:
            found = {"terraformStates": self._page([self._state(key) for key in visible], variables)}
        elif "versions(" not in query:
            found = {"terraformState": self._state(name) if name in visible else None}
        elif self.lists_versions:
            versions = [{"serial": each.number, "createdAt": each.iso} for each in self.objects[name]]
            found = {"terraformState": {"versions": self._page(versions, variables)}}
        else:
            return {"errors": [{"extensions": {"code": "undefinedField", "fieldName": "versions"}}]}
        return {"data": {"project": found}}

    def _page(self, nodes, variables):
        start = int(variables["after"] or 0)
        more = {"hasNextPage": start + PAGE < len(nodes), "endCursor": str(start + PAGE)}
        return {"nodes": nodes[start : start + PAGE], "pageInfo": more}

    def _state(self, key):
        latest = self.version(key)
        state = {"id": "gid://gitlab/Terraform::State/7", "name": key, "deletedAt": None}
        state["lockedAt"] = "2026-01-01T00:00:00Z" if key in self.locked else None
        return state | {"latestVersion": latest and {"serial": latest.number, "createdAt": latest.iso}}
