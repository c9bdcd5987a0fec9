"""tfknot in either of its two sizes, as real processes."""

from contextlib import ExitStack, contextmanager

from tests.real.servers import Service, Worker, wait_for

MODES = ("embedded", "celery")


class Installation:
    def __init__(self, stack, folder, variables):
        self._stack, self.folder, self.variables = stack, folder, variables
        self.uses_celery = "TFKNOT_BROKER_URL" in variables
        self.services, self.workers = [], []

    def start(self, replicas=1, **variables):
        """All processes start together, on a database that may be empty."""
        self.variables |= variables
        self.services = [self._launch(Service) for _ in range(replicas)]
        self.workers = [self._launch(Worker)] if self.uses_celery else []
        for service in self.services:
            service.wait_until_ready()
        return self

    def _launch(self, kind):
        # As with `tfknot serve SOURCE` and a bare `tfknot worker`.
        given = {name: value for name, value in self.variables.items() if kind is Service or name != "TFKNOT_SOURCES"}
        return self._stack.push(kind(self.folder, given).start())

    @property
    def service(self):
        return self.services[-1]

    @property
    def processes(self):
        return [*self.services, *self.workers]

    def job_processes(self):
        return (self.workers or self.services)[0].children()

    def workspace(self, key):
        return wait_for(lambda: self.service.items("workspaces", key=key))[0]

    def serials(self, key):
        return [item["serial"] for item in self.service.items(f"workspaces/{self.workspace(key)['id']}/history")]

    def wait_for_polls(self, count=2):
        """After two, one has both started and ended since the call."""
        before = self.service.metric("tfknot_source_polls_total")
        wait_for(lambda: self.service.metric("tfknot_source_polls_total") >= before + count)

    def wait_until_idle(self):
        self.wait_for_polls()
        wait_for(lambda: self.service.metric(("tfknot_jobs_owed", "tfknot_alerts_undelivered")) == 0)

    def logs(self):
        return "".join(path.read_text() for kind in ("service", "worker") for path in self.folder.glob(f"{kind}-*.log"))


@contextmanager
def installed(request, mode, folder, variables):
    """Not yet started. Besides MODES there is "postgresql", with the local pool."""
    own = {
        "TFKNOT_DATA_DIR": folder / "data",
        "TFKNOT_POLL_INTERVAL": 0.3,
        "TFKNOT_LEASE_SECONDS": 3,
        "TFKNOT_WORKERS": 1,
    }
    if mode != "embedded":
        own["TFKNOT_DATABASE_URL"] = request.getfixturevalue("postgresql").new_database()
    if mode == "celery":
        own["TFKNOT_BROKER_URL"] = request.getfixturevalue("redis").url
    with ExitStack() as stack:
        installation = Installation(stack, folder, own | variables)
        yield installation
        # pytest shows this only for a test that failed.
        print(installation.logs())
