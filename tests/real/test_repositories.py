"""`preview` and repositories against real Terraform, Terragrunt, MinIO and ssh."""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real.product import INSTALLED, Product
from tests.real.programs import PROVIDER_MIRROR, engine_program, program
from tests.real.servers import Process, free_port, wait_for
from tests.real.watching import installed
from tests.support.builders import state
from tests.workers.repositories import forges, samples, support
from tests.workers.repositories.samples import APPLIED, CYCLING, FROM_VARIABLE, STATE
from tests.workers.repositories.support import Repository
from tests.workers.repositories.test_upgrades import NAME, publish
from tfknot import InputError, Limits
from tfknot.lang.conversion import to_json
from tfknot_connectors.git.clones import list_refs
from tfknot_connectors.git.command import GitLimits
from tfknot_connectors.git.files import DiskFiles
from tfknot_connectors.git.remotes import Credentials, Remote
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.hosts import Hosts
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.terragrunt.units import read_inputs, read_unit

IGNORED = {".gitignore": ".terraform*\n.terragrunt-cache\n*.tfstate*\n"}


def run(folder, *command, status=0, **variables):
    programs = (engine_program("terraform@1.10.3").parent, program("terragrunt").parent, INSTALLED, os.defpath)
    environment = {"PATH": os.pathsep.join(map(str, programs)), "HOME": str(folder), "TG_TF_PATH": "terraform"}
    environment |= {"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true"} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_preview_finds_the_state_that_init_did_and_alerts_through_the_service(tmp_path, minio):
    bucket = minio.new_bucket()
    skips = ("credentials_validation", "requesting_account_id", "metadata_api_check", "s3_checksum")
    block = "".join(f"skip_{name} = true\n" for name in skips) + f'endpoints = {{ s3 = "{minio.url}" }}\n'
    backend = f'terraform {{\nbackend "s3" {{\nkey = "app"\nuse_path_style = true\n{block}}}\n}}\n'
    checkout = Repository(tmp_path / "infra", IGNORED | {"backend.tf": backend, "main.tf": APPLIED})
    access = {name: value for name, value in minio.environment.items() if "ENDPOINT" not in name}
    run(
        checkout.path,
        "terraform",
        "init",
        f"-plugin-dir={PROVIDER_MIRROR}",
        f"-backend-config=bucket={bucket}",
        **access,
    )
    run(checkout.path, "terraform", "workspace", "new", "prod", **access)
    run(checkout.path, "terraform", "apply", "-auto-approve", **access)
    checkout.git("checkout", "-b", "feature")
    checkout.commit({"main.tf": CYCLING})
    settings = {"TFKNOT_SOURCES": f"s3://{bucket}", "TFKNOT_DATA_DIR": "data", "TFKNOT_WORKERS": "1"}
    settings["TFKNOT_API_TOKEN"] = "a-token"
    with Product(tmp_path / "service", ["tfknot", "serve"], minio.environment | settings) as service:
        service.wait_for_workspaces(1)
        command = ("tfknot", "preview", "--send", service.url)
        done = run(checkout.path, *command, "--fail-on=critical", status=1, TFKNOT_API_TOKEN="a-token", **access)
        [plan] = service.items("plans?status=proposed")
        assert f"s3://{bucket}/env:/prod/app" in done.stderr
        assert (plan["proposal"], f"{service.url}/plans/{plan['id']}" in done.stderr) == ("feature", True)
        assert "cycle" in [finding["rule"] for finding in service.items("findings")]
        refused = run(checkout.path, *command, status=2, **access)
        assert ("TFKNOT_API_TOKEN" in refused.stderr, refused.stdout) == (True, done.stdout)
    assert "Cycle" in run(checkout.path, "terraform", "plan", status=1, **access).stderr


_ROOT = """
locals {
  environment = read_terragrunt_config(find_in_parent_folders("environment.hcl"))
  folder      = get_terragrunt_dir()
}
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_repo_root()}/states/${path_relative_to_include()}/terraform.tfstate" }
}
inputs = {
  environment = local.environment.locals
  parent      = get_parent_terragrunt_dir()
  paths       = [path_relative_from_include(), get_path_from_repo_root(), get_path_to_repo_root()]
  text        = file("text")
  tags        = { a = 1, list = [1] }
}
"""
_ENVIRONMENT = """
locals {
  folders = [get_terragrunt_dir(), get_original_terragrunt_dir(), path_relative_to_include(), file("text")]
  missing = [get_env("NOT_SET", "default"), find_in_parent_folders("nothing", "fallback")]
}
"""
_UNIT = """
include "root" {
  path           = find_in_parent_folders("root.hcl")
  expose         = true
  merge_strategy = "%s"
}
terraform {
  source = "%s"
}
inputs = {
  own     = [path_relative_to_include(), get_parent_terragrunt_dir("root"), include.root.locals.folder]
  tags    = { b = 2, list = [2] }
  trigger = %s
}
"""
_DEPENDENCY = 'dependency "net" {\n  config_path = "../net"\n}\n'


@pytest.fixture
def live(tmp_path):
    files = {"live/root.hcl": _ROOT, "live/prod/environment.hcl": _ENVIRONMENT, "live/text": "a", "live/prod/text": "b"}
    files["modules/m/main.tf"] = FROM_VARIABLE + 'output "id" {\n  value = terraform_data.a.id\n}\n'
    files["live/prod/net/terragrunt.hcl"] = _UNIT % ("deep", "../../../modules//m", '"1"')
    return Repository(tmp_path / "infra", IGNORED | files)


@pytest.mark.parametrize("strategy", ["shallow", "deep"])
def test_a_unit_is_read_as_terragrunt_renders_it(live, strategy):
    live.write({"live/prod/net/terragrunt.hcl": _UNIT % (strategy, "../../../modules//m", '"1"')})
    rendered = json.loads(run(live.path / "live/prod/net", "terragrunt", "render", "--json").stdout)
    site = RepositoryRevision(DiskFiles(live.path, Limits()), str(live.path), Limits(), {})
    inputs = read_inputs(site, "live/prod/net").environment
    assert inputs == {
        f"TF_VAR_{name}": value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        for name, value in rendered["inputs"].items()
    }
    assert to_json(read_unit(site, "live/prod/net").remote_state.arguments) == rendered["remote_state"]["config"]


@pytest.mark.parametrize("strategy", ["shallow", "deep"])
def test_extra_arguments_are_merged_by_name_as_terragrunt_does(tmp_path, strategy):
    def terraform(*blocks):
        text = 'extra_arguments "%s" {\ncommands = ["%s"]\n%s\n}\n'
        return "terraform {\n" + "".join(text % block for block in blocks) + "}\n"

    names = ("replaced", "switched_off", "kept", "ordered", "from_file")
    root = terraform(
        ("first", "plan", 'arguments = ["-var=replaced=root"]'),
        ("second", "plan", 'env_vars = { TF_VAR_switched_off = "root" }'),
        ("third", "plan", 'arguments = ["-var=kept=root", "-var=ordered=root"]\nrequired_var_files = ["a.tfvars"]'),
    )
    unit = f'include "root" {{\npath = "../root.hcl"\nmerge_strategy = "{strategy}"\n}}\n' + terraform(
        ("fourth", "plan", 'arguments = ["-var-file=b.tfvars"]'),
        ("first", "plan", 'arguments = ["-var=ordered=unit"]'),
        ("second", "apply", 'arguments = ["-var=switched_off=unit"]'),
    )
    main = "".join(f'variable "{name}" {{ default = "default" }}\n' for name in names)
    keys = ", ".join(f'"{name}=${{var.{name}}}"' for name in names)
    main += f'resource "terraform_data" "a" {{ for_each = toset([{keys}]) }}\n'
    files = {"root.hcl": root, "unit/terragrunt.hcl": unit, "unit/main.tf": main}
    files |= {f"unit/{name}.tfvars": f'from_file = "{name}"' for name in "ab"}
    folder = Repository(tmp_path / "infra", IGNORED | files).path / "unit"
    planned = re.findall(r"# (\S+) will be created", run(folder, "terragrunt", "plan", "-no-color").stdout)
    (tmp_path / "state").write_bytes(state())

    report = json.loads(run(folder, "tfknot", "preview", f"--state={tmp_path}/state", "--format=json").stdout)
    assert [each["address"] for each in report["change"]["actions"]] == planned
    assert 'terraform_data.a["replaced=default"]' in planned


def test_preview_in_a_unit_with_a_downloaded_source_and_a_dependency(live):
    source, app = f"git::file://{live.path}//modules/m?ref=main", live.path / "live/prod/app"
    live.commit({app / "terragrunt.hcl": _DEPENDENCY + _UNIT % ("shallow", source, "dependency.net.outputs.id")})
    for unit in (app.with_name("net"), app):
        run(unit, "terragrunt", "apply", "-auto-approve")
    for trigger, actions in (("lower(dependency.net.outputs.id)", []), ('"other"', ["delete-create"])):
        live.write({app / "terragrunt.hcl": _DEPENDENCY + _UNIT % ("shallow", source, trigger)})
        report = json.loads(run(app, "tfknot", "preview", "--format=json", "--fail-on=critical").stdout)
        assert [each["action"] for each in report["change"]["actions"]] == actions


class SshHost(Process):
    def __init__(self, folder):
        self.port = free_port()
        for name in ("host", "deploy", "other"):
            subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        for name, key in (("known", "host"), ("mistaken", "other")):
            (folder / name).write_text(f"[127.0.0.1]:{self.port} {(folder / f'{key}.pub').read_text()}")
        script = Path(support.__file__).with_name("ssh_host.py")
        super().__init__(folder, [sys.executable, script, self.port, folder / "host", folder / "deploy.pub"])

    def is_ready(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True


def test_celery_workers_watch_a_repository_over_ssh(request, tmp_path):
    origin = Repository(tmp_path / "infra", {"main.tf": APPLIED})
    origin.branch("feature", {"main.tf": CYCLING})
    (tmp_path / "states").mkdir()
    (tmp_path / "states/prod").write_bytes(STATE)
    with SshHost(tmp_path) as host:
        url = f"ssh://git@127.0.0.1:{host.port}{origin.path}"
        for key, hosts, cause in (("other", "known", "refused the SSH key"), ("deploy", "mistaken", "host key")):
            credentials = Credentials(ssh_key_file=tmp_path / key, known_hosts_file=tmp_path / hosts)
            with pytest.raises(InputError, match=cause):
                list_refs(Remote.parse(url, credentials), GitLimits())
        keys = {"ssh_key_file": str(tmp_path / "deploy"), "known_hosts_file": str(tmp_path / "known")}
        repositories = json.dumps([{"url": url, "roots": [{"state": "prod"}]} | keys])
        settings = {
            "TFKNOT_SOURCES": tmp_path / "states",
            "TFKNOT_POLL_INTERVAL": 2,
            "TFKNOT_REPOSITORIES": repositories,
        }
        with installed(request, "celery", tmp_path, settings) as installation:
            service = installation.start().service
            wait_for(lambda: "cycle" in [finding["rule"] for finding in service.items("findings")])
            [status] = service.items("repositories")
            assert (status["workspaces"], status["open_branches"], service.metric("tfknot_repository_up")) == (1, 1, 1)
            origin.git("branch", "-D", "feature")
            wait_for(lambda: not service.items("plans"))


def test_celery_workers_keep_one_comment_and_try_an_upgrade(request, tmp_path):
    (tmp_path / "states").mkdir()
    (tmp_path / "states/prod").write_bytes(samples.state(module="module.app"))
    with support.Server(tmp_path) as host, forges.GitHub("git/infra") as github:
        publish(host, {"1.0.0": samples.TRIGGERED % "1", "2.0.0": samples.TRIGGERED % "2"})
        source = f"{host.host}/{NAME}"
        call = f'module "app" {{\n  source = "{source}"\n  version = "%s"\n}}\n'
        origin = Repository(tmp_path / "infra", {"main.tf": call % "~> 1.0"})
        forge = {"forge": "github", "api_url": github.url, "token": forges.TOKEN, "comment": True}
        settings = {
            "TFKNOT_SOURCES": tmp_path / "states",
            "TFKNOT_POLL_INTERVAL": 1,
            "TFKNOT_MODULE_HOSTS": host.url,
            "TFKNOT_REPOSITORIES": json.dumps([{"url": f"{host.url}/git/infra", "roots": [{"state": "prod"}]} | forge]),
        }
        with installed(request, "celery", tmp_path, settings) as installation:
            service = installation.start().service
            [module] = wait_for(lambda: service.items("modules"))
            assert [each["version"] for each in module["versions"]] == ["1.0.0"]
            started = service.http.post("/api/v1/upgrades", json={"kind": "module", "source": source, "to": "2.0.0"})
            wait_for(lambda: service.items("upgrades")[0]["status"] == "done")
            assert service.http.get(started.headers["Location"]).json()["summary"] == "2.0.0: 1 destroy"
            for version, outcome in (("2.0.0", "| destroys |"), ("9.0.0", "| unknown |")):
                commit = origin.branch("feature", {"main.tf": call % version})
                origin.git("update-ref", "refs/pull/7/head", commit)
                github.pulls.clear()
                github.open(7, commit)
                wait_for(lambda outcome=outcome: any(outcome in each["body"] for each in github.comments))
                assert len(github.comments) == 1


def test_a_registry_and_its_git_host_over_https(tmp_path, monkeypatch):
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=git -addext subjectAltName=IP:127.0.0.1"
    run(tmp_path, *openssl.split(), "-keyout", "key", "-out", "certificate")
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), support.Server(tmp_path, "a-token")
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    Repository(tmp_path / "module", {"main.tf": "# found"})
    server.publish("acme/m/aws", {"1.0.0": f"git::https://{server.host}/git/module"})
    hosts = Hosts([server.host], {server.host: Credentials("a-token")})
    with server:
        for variable in ("SSL_CERT_FILE", "GIT_SSL_CAINFO"):
            modules = Modules(tmp_path / "cache", hosts)
            assert modules("m", f"{server.host}/acme/m/aws", "") is None
            assert variable in modules.complaint
            monkeypatch.setenv(variable, str(tmp_path / "certificate"))
        found = Modules(tmp_path / "cache", hosts)("m", f"{server.host}/acme/m/aws", "")
    assert (found / "main.tf").read_text() == "# found"


def test_a_stack_and_a_rendered_unit_are_predicted_as_terragrunt_plans_them(live):
    def stack(trigger):
        text = '%s "%s" {\nsource = "${get_repo_root()}/%s"\npath = "in/%s"\nvalues = { trigger = %s }\n%s\n}\n'
        outer = text % ("unit", "a", "units/a", "a", '"$${1}"', "no_dot_terragrunt_stack = true")
        return {
            "live/terragrunt.stack.hcl": outer + text % ("stack", "s", "stacks/s", "s", trigger, ""),
            "stacks/s/terragrunt.stack.hcl": text % ("unit", "b", "units/a", "b", "values.trigger", ""),
        }

    unit = 'include { path = find_in_parent_folders("root.hcl") }\ninputs = { trigger = values.trigger }\n'
    unit += 'terraform { source = "${get_repo_root()}/modules/m" }\n'
    root = _ROOT[_ROOT.index("remote_state") : _ROOT.index("inputs")]
    ignored = IGNORED[".gitignore"] + ".terragrunt-stack\nlive/in\n"
    live.git("rm", "-r", "live/prod")
    live.commit(stack('"1"') | {"units/a/terragrunt.hcl": unit, "live/root.hcl": root, ".gitignore": ignored})
    run(live.path / "live", "terragrunt", "stack", "run", "apply", "--non-interactive")
    live.write(stack('"2"'))
    report = json.loads(run(live.path, "tfknot", "preview", "--all", "--no-base", "--format=json").stdout)
    inner = "live/.terragrunt-stack/in/s/.terragrunt-stack/in/b"
    predicted = {each["root"]: len(each["report"]["change"]["actions"]) for each in report["workspaces"]}
    run(live.path / "live", "terragrunt", "stack", "generate")
    plans = {folder: run(live.path / folder, "terragrunt", "plan", "-no-color").stdout for folder in predicted}
    assert predicted == {folder: plan.count("must be replaced") for folder, plan in plans.items()}
    assert predicted == {"live/in/a": 0, inner: 1}

    said = 'run_cmd("--terragrunt-quiet", "echo", "%s")'
    generate = 'generate "more" {\npath = "more.tf"\nif_exists = "overwrite"\ncontents = %s\n}\n'
    generate %= said % 'resource \\"terraform_data\\" \\"more\\" {}'
    live.commit({"live/root.hcl": root.replace("/states/", "/${%s}/" % (said % "states")) + generate})
    folder = live.path / "live/in/a"
    (live.path.parent / "rendered").write_text(run(folder, "terragrunt", "render", "--json").stdout)
    command = ("tfknot", "preview", "--format=json", f"--rendered={live.path.parent}/rendered")
    report = json.loads(run(folder, *command).stdout)
    planned = re.findall(r"# (\S+) will be created", run(folder, "terragrunt", "plan", "-no-color").stdout)
    assert [each["address"] for each in report["change"]["actions"]] == planned == ["terraform_data.more"]
    assert report["gaps"] == []
