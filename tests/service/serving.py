"""The app over a Harness."""

from fastapi.testclient import TestClient

from tfknot_service.app import create_app


def client_for(harness, **options):
    """Jobs run at once, inside the request that owes them."""
    harness.context.wake = harness.work
    return TestClient(create_app(harness.context), **{"base_url": "http://localhost"} | options)
