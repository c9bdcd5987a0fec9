"""A client of the module registry protocol."""

from urllib.parse import quote

from msgspec import Struct, field

from tfknot.errors import InputError
from tfknot_connectors import web
from tfknot_connectors.errors import RemoteError
from tfknot_connectors.modules.addresses import RegistryModule
from tfknot_connectors.modules.hosts import Hosts


class _Services(Struct):
    modules: str = field(default="", name="modules.v1")


class _Version(Struct):
    version: str


class _Module(Struct):
    versions: list[_Version] | None = None


class _Versions(Struct):
    modules: list[_Module]


class _Download(Struct):
    location: str = ""


class Registry:
    """Asks a module registry for a module's versions, and for where one is downloaded."""

    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._bases: dict[str, str] = {}

    def versions(self, module: RegistryModule) -> list[str]:
        listing = self._get(module, "versions").json(_Versions)
        return [entry.version for found in listing.modules[:1] for entry in found.versions or ()]

    def location(self, module: RegistryModule, version: str) -> str:
        """The source address of one version's package."""
        answer = self._get(module, f"{quote(version, safe='+')}/download").checked()
        # Terraform's registry answers in a header, and OpenTofu's in the body.
        location: str = answer.headers.get("X-Terraform-Get") or answer.json(_Download).location
        if not location:
            raise RemoteError(f"{module.host} does not say where version {version} is")
        return web.relative_to(answer.url, location) if location.startswith(("/", "./", "../")) else location

    def _get(self, module: RegistryModule, path: str) -> web.HttpResponse:
        answer = web.request(f"{self._base(module.host)}/{module.name}/{path}", self._hosts.headers)
        if answer.status == 404:
            raise InputError(f"{module.host} has no module {module.name}, or shows it only with a token")
        return answer

    def _base(self, host: str) -> str:
        if host not in self._bases:
            answer = web.request(f"{self._hosts.origin(host)}/.well-known/terraform.json", self._hosts.headers)
            if answer.status == 404 or not (path := answer.json(_Services).modules):
                raise InputError(f"{host} is not a module registry")
            self._bases[host] = web.relative_to(answer.url, path).rstrip("/")
        return self._bases[host]
