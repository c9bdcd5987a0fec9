"""The wall time of a refresh goes by the number of objects, the graph's depth and the parallelism."""

import pytest

import tfknot
from tests.support.builders import provider, resource, state
from tfknot.render import as_text


def queues(name, count, *depends):
    awaited = [f"aws_sqs_queue.{other}" for other in depends]
    return resource(f"aws_sqs_queue.{name}", awaited, keys=range(count), using=provider("aws"))


@pytest.mark.parametrize(
    ("stored", "parallelism", "objects", "rounds"),
    [
        ([queues("a", 15), queues("b", 15)], 10, 30, 3),
        ([queues("a", 15), queues("b", 15)], 30, 30, 1),
        ([queues("a", 15), queues("b", 1, "a"), queues("c", 1, "a", "b")], 10, 17, 4),
        ([queues("a", 1, "b"), queues("b", 1, "a")], 10, 2, 2),
        # Old states hold only direct dependencies, so a chain is longer than any list.
        ([queues("q0", 1), *(queues(f"q{n}", 1, f"q{n - 1}") for n in range(1, 12)), queues("wide", 60)], 10, 72, 12),
        ([queues("a", 1, "gone", "lost"), queues("b", 1, "a"), queues("c", 1, "a", "b"), queues("d", 9)], 10, 12, 3),
        (
            [
                resource("data.aws_vpc.a", using=provider("aws")),
                resource("aws_vpc.b", ["data.aws_vpc.a"], using=provider("aws")),
            ],
            10,
            2,
            2,
        ),
        (
            [resource("null_resource.local", keys=range(50)), resource("data.aws_vpc.a", using=provider("aws"))],
            10,
            51,
            1,
        ),
    ],
)
def test_a_refresh_takes_as_many_rounds_as_its_width_or_its_depth_needs(stored, parallelism, objects, rounds):
    thresholds = tfknot.Thresholds(object_seconds=2, parallelism=parallelism)
    refresh = tfknot.analyze(state(*stored), thresholds=thresholds).plan_time.refresh
    assert (refresh.objects, refresh.rounds, refresh.estimated_seconds) == (objects, rounds, 2 * rounds)


def test_a_long_refresh_is_shown_and_is_no_finding():
    report = tfknot.analyze(state(queues("a", 20)), thresholds=tfknot.Thresholds(object_seconds=600))
    assert "of waiting for 20 objects" in as_text(report) and not report.findings


@pytest.mark.parametrize("options", [{"parallelism": 0}, {"object_seconds": float("nan")}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(tfknot.InputError):
        tfknot.Thresholds(**options)
