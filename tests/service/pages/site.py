"""The pages, served in this process, and a small reader for their HTML."""

import re
from html.parser import HTMLParser
from pathlib import Path

from fastapi.testclient import TestClient

from tfknot_service.app import create_app
from tfknot_workers.db import queries
from tfknot_workers.jobs.runner import JobRunner
from tfknot_workers.polling.sources import Poller

IDENTITY = "env:/prod/identity/terraform.tfstate"
NETWORK = "network/terraform.tfstate"


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.elements, self._words = [], []
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.elements and self.elements[-1][0] != "style":
            self._words.append(data)

    @property
    def keys(self):
        return re.findall(r'<a class="key"[^>]*>([^<]*)', self.response.text.replace("<wbr>", ""))

    @property
    def wrong_fields(self):
        return [attributes["name"] for _, attributes in self.elements if "aria-invalid" in attributes]

    def all(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.elements if name == tag and attribute in attributes]


class Site:
    def __init__(self, context):
        self.context = context
        self.client = TestClient(create_app(context), base_url="http://localhost")

    def get(self, path, **options):
        return Page(self.client.get(path, **options))

    def post(self, path, **options):
        """Send a form, run the jobs that it brings, and give the page where it ends."""
        response = self.client.post(path, follow_redirects=False, **options)
        self.work()
        return self.get(response.headers["location"]) if response.is_redirect else Page(response)

    def work(self):
        runner = JobRunner(self.context, confined=False)
        while runner.run_batch():
            pass

    def write(self, key, body):
        source = self.context.settings.sources[0]
        path = Path(source.url, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        Poller(self.context, source).poll()
        self.work()

    def id(self, key):
        return queries.fleet(self.context.database, key=key).items[0].id

    def path(self, key):
        return f"/workspaces/{self.id(key)}"

    def finding(self, key, rule):
        """The finding, and the path of its page."""
        finding = queries.findings(self.context.database, workspace_id=self.id(key), rule=rule)[0]
        return finding, f"{self.path(key)}/findings/{finding.id}"

    def crawl(self, start, under="/"):
        """Every page that links lead to."""
        pages, waiting = {}, [start]
        while waiting:
            path = waiting.pop().partition("#")[0]
            if (path == start or path.startswith(under)) and not path.endswith("openapi.json") and path not in pages:
                pages[path] = self.get(path)
                waiting += pages[path].all("a", "href")
        return pages
