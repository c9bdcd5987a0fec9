import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

TFKNOT = Path(sys.executable).with_name("tfknot")

SHOWN = {
    *("cycle", "cycle-risk", "provider-on-resource", "stale-dependency", "slow-plan", "growth"),
    *("deferred-replace", "deferred-read-risk", "broken-remote-state", "stale-remote-state", "workspace-cycle"),
    *("plan-fails", "apply-fails", "needless-destroy", "data-loss"),
}


def test_the_demo_shows_the_rules_takes_an_upload_and_cleans_up(tmp_path, slack):
    variables = {"TFKNOT_LISTEN": "127.0.0.1:0", "TMPDIR": str(tmp_path), "TFKNOT_SLACK_WEBHOOK_URL": slack.url}
    with subprocess.Popen(
        [TFKNOT, "serve", "--demo"], env=os.environ | variables, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            printed = ""
            while "Metrics" not in printed:
                printed += next(demo.stdout)
            with httpx2.Client(base_url=re.search(r"Fleet +(\S+)", printed)[1], timeout=90, trust_env=False) as http:
                rules = {finding["rule"] for finding in http.get("/api/v1/findings").json()["items"]}
                upload = next(tmp_path.glob("*/bucket/dns/terraform.tfstate")).read_bytes()
                assert http.post("/api/v1/analyses?wait=60", content=upload).json()["status"] == "done"
                assert len(http.get("/api/v1/unreadable").json()["items"]) == 1
                assert http.get("/api/v1/score").json()["plans"] == {"right": 2, "doubted": 0, "wrong": 1}
                upgrades = {each["kind"]: each["outcomes"] for each in http.get("/api/v1/upgrades").json()["items"]}
                assert upgrades["module"] == {"no-change": 1, "destroys": 1, "fails": 1}
                assert upgrades["engine"] == {"no-change": 6, "fails": 1}
        finally:
            demo.terminate()
    assert rules >= SHOWN
    comment = printed.partition("The comment on the pull request")[2]
    assert all(folder in comment for folder in ("audit", "gateway", "payments"))
    assert printed.index("Warning: Growth") < printed.index("Slow plan")
    assert (demo.returncode, list(tmp_path.iterdir()), slack.attempts) == (0, [], [])


@pytest.mark.parametrize(
    ("command", "variables", "cause"),
    [
        ("serve", {"TFKNOT_LISTEN": "0.0.0.0:0"}, "set TFKNOT_API_TOKEN"),
        ("check", {"TFKNOT_POLL": "1"}, "TFKNOT_POLL: unknown setting"),
        ("worker", {}, "needs TFKNOT_BROKER_URL"),
    ],
)
def test_a_command_with_wrong_settings_exits_2_with_the_cause(tmp_path, command, variables, cause):
    environment = os.environ | variables | {"TFKNOT_DATA_DIR": str(tmp_path)}
    done = subprocess.run([TFKNOT, command], env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)
