from tfknot_workers.backoff import Backoff


def test_waits_grow_to_a_ceiling_and_differ():
    backoff = Backoff(first=10, longest=100)
    for failures, longest in ((0, 10), (2, 40), (10**6, 100)):
        waits = {backoff.seconds(failures) for _ in range(20)}
        assert len(waits) > 1
        assert all(0.8 * longest <= wait <= longest for wait in waits)
    assert backoff.seconds(0, at_least=500) == 500
