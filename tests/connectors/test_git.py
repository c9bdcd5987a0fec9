import base64
import os
import socket
from contextlib import suppress

import pytest

from tests.workers.repositories.support import Link, Repository, Server, all_bytes
from tfknot import InputError, LimitError, Limits
from tfknot_connectors.errors import DamagedCloneError
from tfknot_connectors.git.checkouts import WorkTree
from tfknot_connectors.git.clones import Clone, list_refs
from tfknot_connectors.git.command import Git, GitLimits
from tfknot_connectors.git.files import Writer
from tfknot_connectors.git.remotes import Credentials, Remote
from tfknot_connectors.git.trees import CommitTree, changed_paths
from tfknot_connectors.modules.hosts import Hosts
from tfknot_connectors.revisions.reach import reach_of

TOKEN = "a-secret-token"


def export(tree, folder, limits):
    writer = Writer(folder, limits)
    writer.copy(tree, tree.under("."))
    writer.finish()


def cloned(cache, remote, limits=None):
    clone = Clone(cache, remote, limits or GitLimits())
    commits = list_refs(remote, GitLimits(), "refs/heads/*").commits
    clone.provide(commits)
    return clone, commits


@pytest.mark.parametrize("in_url", [False, True])
def test_a_token_opens_the_repository_and_is_not_kept(tmp_path, in_url):
    commit = Repository(tmp_path / "infra", {"main.tf": "# one"}).git("rev-parse", "HEAD")
    with Server(tmp_path, TOKEN) as server:
        url = f"http://{f'ci:{TOKEN}@' * in_url}{server.host}/git/infra"
        remote = Remote.parse(url, None if in_url else Credentials(TOKEN))
        clone, _ = cloned(tmp_path / "cache", remote)
        with pytest.raises(InputError, match="refused the token") as refusal:
            list_refs(Remote.parse(f"http://ci:wrong-{TOKEN}@{server.host}/git/infra"), GitLimits())
    with CommitTree(clone.git, commit, Limits()) as tree:
        assert tree.read("main.tf") == b"# one"
    assert TOKEN not in f"{refusal.value} {remote} {clone.git}"
    assert not any(TOKEN.encode() in data or b"127.0.0.1" in data for data in all_bytes(tmp_path / "cache").values())


@pytest.mark.parametrize("url", ["ext::true", "--upload-pack=true", "ssh://-oProxyCommand=true/x", "git://host/x"])
def test_a_url_that_is_no_plain_address_is_refused(url):
    with pytest.raises(InputError, match="git URL"):
        Remote.parse(url)


def test_a_redirect_is_not_followed(tmp_path):
    with Server(tmp_path) as server, Server(tmp_path) as other:
        server.answer("/git/infra/info/refs", status=301, Location=f"{other.url}/git/infra/info/refs")
        with pytest.raises(InputError, match="redirects"):
            list_refs(Remote.parse(f"{server.url}/git/infra"), GitLimits())
    assert not other.requests


def test_a_url_that_gitlab_redirects_works_without_its_ending(tmp_path):
    commit = Repository(tmp_path / "infra.git", {"main.tf": ""}).git("rev-parse", "HEAD")
    with Server(tmp_path, TOKEN) as server:
        server.answer("/git/infra/info/refs", status=301, Location=f"{server.url}/git/infra.git/info/refs")
        clone, _ = cloned(tmp_path / "cache", Remote.parse(f"{server.url}/git/infra", Credentials(TOKEN)))
    assert clone.git.commit(commit) == commit


@pytest.mark.parametrize(("user", "folder"), [("acme", "acme"), ("a-long-name-of-an-organization",) * 2, ("ann", "x")])
def test_a_user_s_name_in_a_url_is_no_token(tmp_path, user, folder):
    Repository(tmp_path / folder / "_git/infra", {"main.tf": ""})
    with Server(tmp_path, TOKEN) as server:
        url = f"http://{user}@{server.host}/git/{folder}/_git/infra"
        with pytest.raises(InputError, match="needs one"):
            list_refs(Remote.parse(url), GitLimits())
        assert not Remote.parse(url).credentials.token
        assert list_refs(Hosts([server.url], {server.host: Credentials(TOKEN)}).remote(url), GitLimits()).commits
    assert server.requests[-1][1] == "Basic " + base64.b64encode(f"{user}:{TOKEN}".encode()).decode()


def test_a_token_in_the_place_of_the_user_leaves_the_url():
    remote = Remote.parse(f"https://ghp_{'x' * 36}@example.com/acme/infra.git")
    assert (remote.url, remote.credentials.token) == ("https://example.com/acme/infra.git", f"ghp_{'x' * 36}")


@pytest.mark.parametrize(
    ("scheme", "status", "cause"),
    [
        ("http", 503, r"failing or overloaded \(HTTP 503\)"),
        ("http", 429, "limiting the rate of requests"),
        ("http", 400, "answered with HTTP 400"),
        ("https", 200, "TLS handshake failed"),
    ],
)
def test_a_failure_names_its_cause_whatever_the_repository_is_called(tmp_path, scheme, status, cause):
    with Server(tmp_path) as server, pytest.raises(InputError, match=cause):
        server.answer("/git/certificates/info/refs", status=status)
        list_refs(Remote.parse(f"{scheme}://{server.host}/git/certificates"), GitLimits())


def _overwritten(share):
    def damage(data):
        at = int((len(data) - 28) * share)
        return data[:at] + b"\xff" * 8 + data[at + 8 :]

    return damage


@pytest.mark.parametrize("has_new_commit", [False, True])
@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("objects/pack/*.pack", lambda data: data[: len(data) // 2]),
        ("objects/pack/*.pack", lambda data: b""),
        ("objects/pack/*.pack", None),
        *(("objects/pack/*.pack", _overwritten(share)) for share in (0, 0.005, 0.05, 0.5, 0.98)),
        ("objects/pack/*.idx", lambda data: data[:-50]),
        ("objects/pack/*.idx", lambda data: b""),
        ("refs/seen/*", lambda data: b""),
        ("HEAD", lambda data: b""),
        ("config", lambda data: bytes(len(data))),
    ],
)
def test_a_damaged_clone_gives_no_wrong_answer_and_heals(tmp_path, pattern, damage, has_new_commit):
    text = "".join(f"# {number * 2654435761 % 2**32}\n" for number in range(2000))
    origin = Repository(tmp_path / "infra", {"main.tf": text})
    head = origin.branch("feature", {"app/a.tf": "new"})
    main = origin.commit({"app/b.tf": "later"})
    clone, _ = cloned(origin.path / ".git/cache", Remote.parse(str(origin.path)))
    for path in clone.git.folder.glob(pattern):
        data = path.read_bytes()
        path.unlink()
        if damage:
            path.write_bytes(damage(data))
    if has_new_commit:
        main = origin.commit({"main.tf": (text := text + "# more\n")})

    def job():
        clone.provide({"refs/heads/main": main, "refs/heads/feature": head})
        comparison = clone.compare(main, head)
        with CommitTree(clone.git, comparison.new, Limits()) as tree, suppress(InputError):
            return changed_paths(clone.git, *comparison), [tree.read(path) for path in tree.under(".")]

    expected = (["app/a.tf"], [b"new", b"later", text.encode()])
    with suppress(DamagedCloneError):
        assert job() == expected
    assert job() == expected


def test_a_fetch_has_limits_of_size_and_time(tmp_path):
    origin = Repository(tmp_path / "infra", {"noise": os.urandom(300_000)})
    with pytest.raises(LimitError, match=r"limit of 0\.125 MiB"):
        cloned(tmp_path / "cache", Remote.parse(str(origin.path)), GitLimits(fetch_size=2**17))
    assert sum(map(len, all_bytes(tmp_path / "cache").values())) < 10_000
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="took more than"):
        list_refs(Remote.parse(f"http://127.0.0.1:{silent.getsockname()[1]}/x"), GitLimits(seconds=0.2))


def test_an_export_runs_nothing_and_keeps_only_the_links_that_stay_inside(tmp_path):
    (tmp_path / "outside.tf").write_text("outside")
    files = {
        "app/main.tf": "$Id$\n",
        "app/shared.tf": Link("../shared/common.tf"),
        "app/absolute.tf": Link(tmp_path / "outside.tf"),
        "app/upward.tf": Link("../../outside.tf"),
        "app/.terraform/modules/modules.json": "{}",
        "shared/common.tf": "common",
        "here": Link("."),
        "chained.tf": Link("here/../outside.tf"),
        "loop": Link("loop"),
    }
    origin = Repository(tmp_path / "infra", files)
    origin.commit({".gitattributes": "*.tf filter=mark ident eol=crlf export-ignore"})
    origin.git("config", "filter.mark.smudge", f"touch {tmp_path}/ran")
    with CommitTree(Git(origin.path, as_user=True), "HEAD", Limits()) as tree:
        export(tree, tmp_path / "copy", Limits())
    copied = {str(path.relative_to(tmp_path / "copy")): data for path, data in all_bytes(tmp_path / "copy").items()}
    del copied[".gitattributes"]
    assert copied == {"app/main.tf": b"$Id$\n", "app/shared.tf": b"common", "shared/common.tf": b"common"}
    assert not (tmp_path / "ran").exists()


def test_an_export_has_limits(tmp_path):
    origin = Repository(tmp_path / "infra", {"a": "x" * 600, "b": "x" * 600})
    for limits, cause in ((Limits(entries=1), "1 files"), (Limits(unpacked_size=1000), "files take more")):
        with CommitTree(Git(origin.path), "HEAD", limits) as tree, pytest.raises(LimitError, match=cause):
            export(tree, tmp_path / "copy", limits)


def test_a_branch_is_compared_as_it_would_be_merged(tmp_path):
    origin = Repository(tmp_path / "infra", {"a.tf": "1\n", "b.tf": "1\n"})
    fork = origin.git("rev-parse", "HEAD")
    clean, conflicting = origin.branch("clean", {"a.tf": "2\n"}), origin.branch("conflicting", {"b.tf": "3\n"})
    squashed = origin.branch("squashed", {"b.tf": "2\n"}, GIT_AUTHOR_NAME="another")
    main = origin.commit({"b.tf": "2\n"})
    clone, _ = cloned(tmp_path / "cache", Remote.parse(str(origin.path)))
    assert clone.compare(main, clean).base == main
    assert changed_paths(clone.git, *clone.compare(main, clean)) == ["a.tf"]
    assert changed_paths(clone.git, *clone.compare(main, squashed)) == []
    assert clone.compare(main, conflicting) == (fork, conflicting)


@pytest.mark.parametrize(
    ("ref", "environment"), [(None, {}), (None, {"GITHUB_BASE_REF": "main"}), ("origin/main", {}), ("HEAD~61", {})]
)
def test_a_shallow_clone_finds_its_base_and_stays_as_it_was(tmp_path, ref, environment):
    origin = Repository(tmp_path / "infra", {"main.tf": "base"})
    fork = tip = origin.git("rev-parse", "HEAD")
    for _ in range(60):
        tip = origin.git("commit-tree", "-m", "more", "-p", tip, "HEAD^{tree}")
    origin.git("branch", "feature", tip)
    origin.commit({"main.tf": "later"})
    checkout = origin.clone(tmp_path / "ci", "--depth=1", "--branch=feature")
    checkout.commit({"main.tf": "not pushed"})
    before = all_bytes(checkout.path)
    base = WorkTree.around(checkout.path).base(ref, tmp_path / "scratch", environment)
    with CommitTree(base.git, base.commit, Limits()) as tree:
        assert (base.commit, tree.read("main.tf")) == (fork, b"base")
    assert all_bytes(checkout.path) == before


def test_a_shallow_clone_uses_the_header_that_ci_left_in_its_settings(tmp_path):
    origin = Repository(tmp_path / "infra", {"main.tf": "base"})
    origin.branch("feature", {"main.tf": "new"})
    checkout = origin.clone(tmp_path / "ci", "--depth=1", "--branch=feature")
    with Server(tmp_path, TOKEN) as server:
        checkout.git("remote", "set-url", "origin", f"{server.url}/git/infra")
        with pytest.raises(InputError, match=r"refused the token.*--base-ref"):
            WorkTree(checkout.path).base(None, tmp_path / "first", {})
        checkout.git("config", f"http.{server.url}/.extraheader", f"Authorization: Bearer {TOKEN}")
        assert WorkTree(checkout.path).base(None, tmp_path / "second", {}).commit == origin.git("rev-parse", "main")
    assert not any(TOKEN.encode() in data for data in all_bytes(tmp_path / "second").values())


def test_a_root_reaches_its_modules_links_and_the_files_that_it_reads(tmp_path):
    reached = {
        "app/main.tf": 'module "a" { source = "../linked/a" }\nlocals { x = file("templates/${var.name}") }',
        "app/remote.tf": 'module "b" {\n source = "a/b/c"\n code = "${path.module}/lambda"\n}',
        "app/lambda/deep/handler.py": "",
        "app/providers.tf": Link("../shared/providers.tf"),
        "app/prod.auto.tfvars": "",
        "app/templates/user_data.sh": "",
        "linked": Link("modules"),
        "modules/a/main.tf": 'locals { x = file("${path.module}/../../config/${var.env}.yaml") }',
        "config/prod.yaml": "",
        "shared/providers.tf": "",
    }
    others = {"app/nested/main.tf": "", "modules/b/main.tf": "", "shared/other.tf": "", "app/README.md": ""}
    others["computed/main.tf"] = "locals { x = file(var.path) }"
    origin = Repository(tmp_path / "infra", reached | others)
    with CommitTree(Git(origin.path), "HEAD", Limits()) as tree:
        reach = reach_of(tree, "app")
        assert set(reach.paths(tree)) & set(tree.entries) == set(reached)
        assert reach.covers("app/new.tf")
        assert reach_of(tree, "computed").covers("computed/any/file")
        assert not reach_of(tree, "computed").covers("computed/terraform.tfstate")


@pytest.mark.parametrize(
    ("text", "is_reached"),
    [
        ('source_dir = "src"', True),
        ('paths = ["lib", "src/${var.name}.py"]', True),
        ("source_path = var.folder", True),
        ('data "external" "version" { program = ["make"] }', True),
        ('source_dir = "${path.module}/lib"', False),
        ('name = "other"', False),
    ],
)
def test_a_path_is_reached_without_a_leading_dot_or_a_function(tmp_path, text, is_reached):
    origin = Repository(tmp_path / "infra", {"app/main.tf": text, "app/src/a.py": ""})
    with CommitTree(Git(origin.path), "HEAD", Limits()) as tree:
        assert reach_of(tree, "app").covers("app/src/a.py") == is_reached


@pytest.mark.parametrize(
    ("files", "is_reached"),
    [
        ({"main.tf.json": r'{"locals": {"x": "${file(\"../shared/a b.txt\")}"}}'}, True),
        ({"main.tf": 'x = templatefile("a.sh", {})', "a.sh": '${file("../shared/a b.txt")}'}, True),
        (
            {"main.tf": 'x = templatefile("a", {})', "a": '${templatefile("b", {})}', "b": '${file("../shared/${x}")}'},
            True,
        ),
        ({"main.tf": "x = file(var.path)", "env/prod.tfvars": 'path = "../shared/a b.txt"'}, True),
        ({"main.tf": "x = file(local.path)", "a.yaml": "path: ../shared/a b.txt # words\r\n"}, True),
        ({"main.tf": "x = fileset(local.a, local.b)", "a.json": '["../shared/*.txt"]'}, True),
        ({"main.tf": "x = file(var.path)", "README.md": "See ../shared"}, False),
        ({"main.tf": 'x = templatefile("a.yaml", {})', "a.yaml": "volume: ../shared"}, False),
    ],
)
def test_a_path_is_reached_that_json_a_template_or_a_file_of_values_names(tmp_path, files, is_reached):
    origin = Repository(tmp_path / "infra", {f"app/{name}": text for name, text in files.items()})
    with CommitTree(Git(origin.path), "HEAD", Limits()) as tree:
        reach = reach_of(tree, "app")
        assert (reach.covers("shared/a b.txt"), reach.covers("other/a.txt")) == (is_reached, False)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_local_repository_may_belong_to_another_user(tmp_path):
    origin = Repository(tmp_path / "infra", {"main.tf": ""})
    for path in (origin.path, *origin.path.rglob("*")):
        os.chown(path, 12345, 12345)
    assert list(cloned(tmp_path / "cache", Remote.parse(str(origin.path)))[1]) == ["refs/heads/main"]


def test_a_clone_forgets_old_branches_but_not_the_one_in_use(tmp_path):
    origin, long_ago = Repository(tmp_path / "infra"), {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
    main, _ = origin.commit({"main.tf": ""}, **long_ago), origin.branch("old", {"a.tf": ""}, **long_ago)
    clone, _ = cloned(tmp_path / "cache", Remote.parse(str(origin.path)))
    new = origin.branch("new", {"b.tf": ""})
    clone.provide({"refs/heads/main": main, "refs/heads/new": new})
    assert set(clone.git.ask("for-each-ref", "--format=%(objectname)").split()) == {main, new}
