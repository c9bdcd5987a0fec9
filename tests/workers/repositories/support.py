"""Real git repositories, and one server on loopback that stands in for a git host, a registry and a forge."""

import base64
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_{part}": "tests@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
}


class Link(str):
    """As a file's content, a symbolic link to this path."""


class Repository:
    def __init__(self, path, files=None):
        self.path = path
        if not path.exists():
            path.mkdir(parents=True)
            self.git("init", "--quiet", "--template=", "--initial-branch=main")
        if files:
            self.commit(files)

    def git(self, *arguments, **variables):
        options = {"cwd": self.path, "env": ENVIRONMENT | variables, "capture_output": True, "text": True}
        done = subprocess.run(["git", *map(str, arguments)], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Link):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, **variables):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=change", **variables)
        return self.git("rev-parse", "HEAD")

    def branch(self, name, files, **variables):
        """Commit to a branch, which starts at main if it is new, and return to main."""
        self.git("checkout", "--quiet", *(() if self.git("branch", "--list", name) else ("-b",)), name)
        commit = self.commit(files, **variables)
        self.git("checkout", "--quiet", "main")
        return commit

    def clone(self, path, *options):
        self.git("clone", "--quiet", "--template=", *options, f"file://{self.path}", path)
        return Repository(path)


class Server(ThreadingHTTPServer):
    """Answers from `routes`, and serves the repositories in `folder` under /git/."""

    def __init__(self, folder, token=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.token = folder, token
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.routes, self.requests = {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, body=b"", status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.routes[path] = (status, {name.replace("_", "-"): text for name, text in headers.items()}, body)

    def publish(self, name, locations):
        """Offer a module's versions by the registry protocol."""
        self.answer("/.well-known/terraform.json", {"modules.v1": "/v1/modules/"})
        versions = [{"version": version} for version in locations]
        self.answer(f"/v1/modules/{name}/versions", {"modules": [{"versions": versions}]})
        for version, location in locations.items():
            self.answer(f"/v1/modules/{name}/{version}/download", status=204, X_Terraform_Get=location)

    def posted(self):
        return [(path, json.loads(body)) for path, _, body in self.requests if body and not path.startswith("/git/")]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, authorization = urlsplit(self.path), self.headers.get("Authorization", "")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((url.path, authorization, body))
        kind, _, given = authorization.partition(" ")
        token = base64.b64decode(given).decode().partition(":")[2] if kind == "Basic" else given
        if self.server.token and token != self.server.token:
            answer = (401, {"WWW-Authenticate": "Basic"}, b"")
        elif url.path in self.server.routes or not url.path.startswith("/git/"):
            answer = self.server.routes.get(url.path, (201 if body else 404, {}, b""))
        else:
            answer = self._git(url, body)
        status, headers, content = answer
        self.send_response(status)
        for name, text in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def _git(self, url, body):
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.removeprefix("/git"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=ENVIRONMENT | variables, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200").split()[0]), headers, content

    def log_message(self, *_):
        pass


def all_bytes(folder):
    """Every file's content under a folder, by path."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
