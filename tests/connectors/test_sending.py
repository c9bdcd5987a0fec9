"""What the service does with a prediction that is posted to it. tests/real has the command itself against it."""

import gzip
import json

import msgspec
import pytest

import tfknot
from tests.service.serving import client_for
from tests.workers.harness import Harness
from tests.workers.repositories.samples import APPLIED, CYCLING, HARMLESS, STATE
from tfknot_workers.sent_predictions import read_prediction


def predicted(new, base=APPLIED):
    return msgspec.json.encode(tfknot.predict(STATE, new.encode(), base=base.encode()))


def test_it_alerts_until_the_next_one_and_never_becomes_the_configuration(tmp_path):
    service = Harness(tmp_path)
    service.write("prod.tfstate", STATE)
    service.told()
    with client_for(service) as client:

        def post(body):
            answer = client.post("/api/v1/predictions?proposal=pr-7&wait=5", content=gzip.compress(body))
            service.run()
            return answer

        assert post(predicted(CYCLING)).json()["report"]["change"]["cycle"] == "yes"
        [alert] = service.told()
        assert all(text in alert for text in ("prod.tfstate", "Cycle", "tfknot preview", "pr-7"))
        refusal = post(STATE)
        assert (refusal.status_code, "tfknot preview --send" in refusal.text) == (422, True)
        post(predicted(APPLIED))
    assert "cycle" not in service.rules()
    assert service.workspace("prod.tfstate").report.evidence == ("state",)
    service.close()


def _set(path, value):
    document = json.loads(predicted(HARMLESS))
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    inner = document
    for step in steps:
        inner = inner[step]
    inner[last] = value(document) if callable(value) else value
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("plan/prediction", None, "not a prediction"),
        ("plan/changes/0/action", "explode", "is not a prediction"),
        ("plan/changes/0/block", "a b", "address is not valid"),
        ("plan/changes/0/module", "module.other", "not in its block's module"),
        ("plan/changes/0/provider", "", "provider's address"),
        ("plan/changes/0/key", "k" * 20_000, "longer than the limit"),
        ("state/serial", 2**70, "too large|is not what"),
        ("state/objects/0/keys", [], "no instance"),
        ("state/objects/0/keys", list(range(500)), "limit of 400 instances"),
        ("configuration/modules/module.stray", {}, "called by no other"),
        ("plan/prediction/base", lambda document: json.loads(json.dumps(document)), "no base of its own"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_body_that_preview_would_not_write_is_refused(path, value, cause):
    with pytest.raises(tfknot.InputError, match=cause):
        read_prediction(_set(path, value), tfknot.Limits(instances=100))
