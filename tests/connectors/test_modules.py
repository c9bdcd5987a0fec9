import io
import os
import tarfile

import pytest

from tests.workers.repositories.support import Repository, Server, all_bytes
from tfknot_connectors.git.remotes import Credentials
from tfknot_connectors.modules.addresses import Archive, GitPackage, RegistryModule, parse_source
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.hosts import Hosts

TOKEN = "a-secret-token"


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, TOKEN) as server:
        versions = ("1.2.0", "1.10.0", "1.11.0-rc1", "2.0.0")
        server.publish("acme/vpc/aws", {version: f"/files/{version}.tgz//*" for version in versions})
        for version in versions:
            files = {"vpc/main.tf": version, "vpc/modules/flow/main.tf": f"flow {version}", "../../../../escaped": ""}
            server.answer(f"/files/{version}.tgz", archive(files))
        yield server


def finder(server, *others, **options):
    hosts = Hosts([server.url, *others], {server.host: Credentials(TOKEN)})
    return Modules(server.folder / "cache", hosts, default_registry=server.host, **options)


@pytest.mark.parametrize(
    ("source", "package", "folder"),
    [
        ("acme/vpc/aws//modules/a", RegistryModule("default", "acme/vpc/aws"), "modules/a"),
        ("Registry.Example:8443/acme/vpc/aws", RegistryModule("registry.example:8443", "acme/vpc/aws"), ""),
        ("github.com/acme/vpc//a?ref=v1", GitPackage("https://github.com/acme/vpc.git", "v1"), "a"),
        ("github.com/acme/vpc/a/b", GitPackage("https://github.com/acme/vpc.git", "HEAD"), "a/b"),
        ("git::github.com/acme/vpc?ref=v1", GitPackage("https://github.com/acme/vpc.git", "v1"), ""),
        ("git::github.com/acme/vpc.git/a//b", GitPackage("https://github.com/acme/vpc.git", "HEAD"), "a/b"),
        ("git@example.com:acme/vpc.git//a?ref=x/y&depth=1", GitPackage("git@example.com:acme/vpc.git", "x/y"), "a"),
        ("git::ssh://git@example.com/vpc.git", GitPackage("ssh://git@example.com/vpc.git", "HEAD"), ""),
        ("https://example.com/get?archive=zip&id=1", Archive("https://example.com/get?id=1"), ""),
    ],
)
def test_sources(source, package, folder):
    assert parse_source(source, "default") == (package, folder)


@pytest.mark.parametrize(("constraint", "version"), [("", "2.0.0"), ("~> 1.2", "1.10.0"), ("1.11.0-rc1", "1.11.0-rc1")])
def test_the_newest_version_that_fits_is_fetched_once(server, constraint, version):
    assert (finder(server)("vpc", "acme/vpc/aws", constraint) / "main.tf").read_text() == version
    server.requests.clear()
    inner = finder(server)("flow", f"{server.host}/acme/vpc/aws//modules/flow", constraint)
    assert ((inner / "main.tf").read_text(), server.requests) == (f"flow {version}", [])
    assert not list(server.folder.rglob("escaped"))
    assert not any(TOKEN.encode() in data for data in all_bytes(server.folder / "cache").values())


def test_git_by_tag_branch_and_commit_and_behind_a_registry(server):
    origin = Repository(server.folder / "vpc")
    first = origin.commit({"sub/main.tf": "first"})
    origin.git("tag", "--annotate", "--message=release", "v1")
    origin.commit({"sub/main.tf": "second"})
    source = f"git::{server.url}/git/vpc//sub"
    server.answer("/v1/modules/acme/vpc/aws/2.0.0/download", {"location": f"{source}?ref={first}"})
    wanted = {f"{source}?ref={ref}": "first" for ref in ("v1", first, first[:8])}
    wanted |= {source: "second", f"{source}?ref=main": "second", "acme/vpc/aws": "first"}
    modules = finder(server)
    assert {source: (modules("vpc", source, "") / "main.tf").read_text() for source in wanted} == wanted


def test_another_host_is_asked_only_if_it_is_allowed_and_never_gets_the_token(server):
    with Server(server.folder) as other:
        other.answer("/vpc.tgz", archive({"vpc/main.tf": "elsewhere"}))
        server.answer("/files/2.0.0.tgz", status=302, Location=f"{other.url}/vpc.tgz")
        modules = finder(server)
        for source in ("acme/vpc/aws", f"{other.host}/a/b/c", f"git::{other.url}/git/x", f"{other.url}/vpc.tgz"):
            assert modules("vpc", source, "") is None
            assert f"{other.host} is not an allowed host" in str(modules.failures["vpc"])
        assert not other.requests
        assert (finder(server, other.url)("vpc", "acme/vpc/aws", "") / "main.tf").read_text() == "elsewhere"
        assert other.requests == [("/vpc.tgz", "", b"")]


@pytest.mark.parametrize(
    ("source", "constraint", "cause"),
    [
        ("acme/vpc/aws", "> 9", "no version of acme/vpc/aws"),
        ("acme/none/aws", "", "has no module"),
        ("acme/vpc/aws//../../..", "", "does not exist"),
        ("git::file://FOLDER", "", "over HTTPS or SSH"),
        ("git::URL/git/vpc?ref=--upload-pack=true", "", "its ref is not"),
        ("s3::URL/vpc.zip", "", "only from registries"),
    ],
)
def test_a_module_that_cannot_be_had_says_why(server, source, constraint, cause):
    modules = finder(server)
    assert modules("vpc", source.replace("URL", server.url).replace("FOLDER", str(server.folder)), constraint) is None
    assert cause in str(modules.failures["vpc"])


def test_a_full_cache_drops_what_is_idle_and_gets_it_again(server):
    old = finder(server)("vpc", "acme/vpc/aws", "1.2.0")
    os.utime(old.parent / ".tfknot-package", (0, 0))
    finder(server, cache_size=1)("vpc", "acme/vpc/aws", "2.0.0")
    assert not old.exists()
    assert (finder(server)("vpc", "acme/vpc/aws", "1.2.0") / "main.tf").read_text() == "1.2.0"
