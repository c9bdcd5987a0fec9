import re
from datetime import time
from pathlib import Path

import pytest
from msgspec import structs

from tests.workers.stand_ins import TEAMS
from tfknot.options import MIB, Limits
from tfknot_connectors.backends.source import SourceSettings
from tfknot_workers.settings import Settings, SettingsError, load_settings
from tfknot_workers.settings.alerts import Route

TYPED = """\
# Zürich
poll_interval: 30
digest_time: 10:30
sources:
  - s3://plain/prefix/
  - name: prod
    url: s3://states
    external_id: 0123
    include: "*.tfstate"
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *sources, **environ):
        path = tmp_path / "tfknot.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(sources, {"TFKNOT_CONFIG": str(path), **environ})

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(load, encoding, newline):
    settings = load(TYPED.replace("\n", newline).encode(encoding))
    assert (settings.poll_interval, settings.digest_time) == (30, time(10, 30))
    assert [source.name for source in settings.sources] == ["s3://plain/prefix", "prod"]
    assert (settings.sources[1].external_id, settings.sources[1].include) == ("0123", ("*.tfstate",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workers: 2\npol_interval: 5", "line 2: pol_interval: unknown setting; did you mean poll_interval?"),
        (
            "sources:\n  - url: s3://a\n    regoin: x",
            "line 3: sources[0].regoin: unknown setting; did you mean region?",
        ),
        ("\n\npoll_interval: soon", "line 3: poll_interval: Input should be a valid number"),
        ("sources:\n\t- s3://a", "line 2: found character '\\t' that cannot start any token; indent with spaces"),
        ("workers: 1\nworkers: 2", "line 2: workers is set twice"),
        ("sources:\n  - url: s3://a\n    include: *.tfstate", 'put quotes around a value that starts with "*"'),
        ("routes:\n  - channel: #alerts", "line 2: routes[0]: needs either a channel or a webhook_url (quote"),
        ("ignore_rules: [slowplan]", "line 1: ignore_rules[0]: 'slowplan' is not a rule"),
        ("sources: [ftp://a]", "sources[0]: must be a local path, or start with one of s3://, gs://"),
        ("sources: [s3://a, s3://a/]", "two sources are named 's3://a'"),
        ("api_token: ${MISSING}", "line 1: the variable MISSING is not set"),
        ("sources:\n  - url: s3://a\n    include:", "line 3: sources[0].include: Input should be a list"),
        ("just some words", "line 1: the file must hold lines like"),
        ("a: &a [*a]", "nested too deeply"),
        (b"workers: 1\n# caf\xe9", "line 2: not valid text"),
        ("broker_url: redis://localhost", "broker_url needs database_url"),
        ("broker_url: redis://localhost/jobs", "line 1: broker_url: must end in a database number"),
        ("broker_url: redis://localhost?ssl_cert_reqs=required", "these only with rediss://"),
        ("public_url: https://ops.test/a%20b", "line 1: public_url: needs a plain path"),
        ("public_url: 'https://[ops.test'", "line 1: public_url: is not a valid URL"),
    ],
)
def test_a_mistake_is_told_with_its_line(load, text, message):
    with pytest.raises(SettingsError) as raised:
        load(text)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "slack_webhook_url: hooks.slack.com/s3cret",
        "database_url: postgresql://localhost\nbroker_url: redis://:s3cret/more@localhost/0",
        'api_token: "s3cret',
        "api_token: *s3cret",
        "api_token: [s3cret]",
    ],
)
def test_a_mistyped_secret_is_not_repeated(load, text):
    with pytest.raises(SettingsError) as raised:
        load(text)
    assert "s3cret" not in str(raised.value)


def test_variables_win_over_the_file_and_arguments_add_sources(load):
    settings = load(TYPED, "s3://extra", TFKNOT_POLL_INTERVAL="5", TFKNOT_API_TOKEN="abc\n", TFKNOT_DATABASE_URL="")
    assert (settings.poll_interval, settings.api_token.get_secret_value(), settings.database_url) == (5, "abc", None)
    assert [source.bucket for source in settings.sources] == ["plain", "states", "extra"]


def test_a_section_whose_entries_are_commented_out_is_empty(load):
    assert load("budgets:\nsources:\n#  - s3://a\n") == Settings()


def test_a_time_and_a_level_are_read_as_people_write_them(load):
    settings = load("digest_time: 8:30\nlog_level: DEBUG")
    assert (settings.digest_time, settings.log_level) == (time(8, 30), "debug")


def test_lists_and_sections_can_come_from_variables():
    settings = load_settings((), {"TFKNOT_SOURCES": "s3://a, s3://b", "TFKNOT_BUDGETS": '{"edges": 5}'})
    assert ([source.bucket for source in settings.sources], settings.budgets.edges) == (["a", "b"], 5)


def test_a_file_can_take_secrets_from_variables(load):
    settings = load("sources:\n  - url: s3://a\n    passphrases: ${TFKNOT_PROD_KEY}", TFKNOT_PROD_KEY="open sesame")
    assert settings.sources[0].passphrases[0].get_secret_value() == "open sesame"


def test_kubernetes_service_links_are_not_settings():
    links = {
        "TFKNOT_PORT": "tcp://10.0.0.1:9787",
        "TFKNOT_SERVICE_HOST": "10.0.0.1",
        "TFKNOT_SERVICE_PORT_HTTP": "9787",
        "TFKNOT_PORT_9787_TCP_ADDR": "10.0.0.1",
        "TFKNOT_REDIS_PORT": "tcp://10.0.0.2:6379",
    }
    assert load_settings((), links) == Settings()


@pytest.mark.parametrize("name", ["TFKNOT_PORT", "TFKNOT_POLL_INTERVALL"])
def test_an_unknown_variable_is_an_error(name):
    with pytest.raises(SettingsError, match=f"{name}: unknown setting"):
        load_settings((), {name: "8080"})


def test_overrides_apply_in_order_to_the_workspaces_that_they_match():
    overrides = [
        {"workspaces": "env:/*", "budgets": {"edges": 10}, "ignore_rules": "growth"},
        {"workspaces": "env:/dev/*", "budgets": {"cross_alias_edges": None}, "slow_plan_warning_seconds": 900},
    ]
    settings = Settings(budgets={"worst_case_seconds": 7}, overrides=overrides)
    dev = settings.policy("main", "env:/dev/app")
    assert (dev.budgets.edges, dev.budgets.cross_alias_edges, dev.budgets.worst_case_seconds) == (10, None, 7)
    assert (dev.ignore_rules, dev.thresholds.critical_seconds) == ({"growth"}, 900)
    assert settings.policy("main", "app").budgets == settings.budgets


@pytest.mark.parametrize(
    ("values", "prefix", "base_url"),
    [
        ({}, "", "http://127.0.0.1:9787"),
        ({"public_url": "https://ops.test/tfknot/"}, "/tfknot", "https://ops.test/tfknot"),
        ({"public_url": "https://ops.test", "path_prefix": "knot/"}, "/knot", "https://ops.test/knot"),
        ({"listen": "[::1]:80"}, "", "http://[::1]:80"),
    ],
)
def test_links_follow_the_public_url_and_the_path_prefix(values, prefix, base_url):
    assert (Settings(**values).path_prefix, Settings(**values).base_url) == (prefix, base_url)


def test_the_manual_names_every_setting_and_its_examples_are_valid(load):
    docs = Path(__file__).parents[2] / "docs"
    manual = (
        (docs / "configuration.md").read_text() + (docs / "alerts.md").read_text() + (docs / "receivers.md").read_text()
    )
    names = {
        field.alias or name for model in (Settings, SourceSettings, Route) for name, field in model.model_fields.items()
    }
    assert [name for name in names if f"`{name}`" not in manual and f"`{name}." not in manual] == []
    secrets = dict.fromkeys(("PAGERDUTY_KEY", "SMTP_PASSWORD", "WEBHOOK_SECRET"), "x" * 32)
    secrets["TEAMS_WEBHOOK_URL"] = TEAMS
    for example in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        assert load(example, PROD_EXTERNAL_ID="x", NETWORK_WEBHOOK="https://hooks.test/x", **secrets) != Settings()


def test_the_manual_states_every_limit_on_input():
    manual = (Path(__file__).parents[2] / "docs/security.md").read_text()
    for name, limit in structs.asdict(Limits()).items():
        assert f"| `{name}` | {f'{limit // MIB:,} MiB' if name.endswith('size') else f'{limit:,}'} |" in manual
