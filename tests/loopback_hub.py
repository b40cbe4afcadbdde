"""A stand-in for the Hugging Face Hub on 127.0.0.1, enough for the real clients. The token of NAME is NAME-token."""

import base64
import hashlib
import json
import re
import secrets
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

REPO = r"(?P<name>[\w.-]+/[\w.-]+?)"
API = rf"/api/(?P<kind>model|space|dataset)s/{REPO}"
WEB = rf"/(?:(?P<kind>space|dataset)s/)?{REPO}"


class Refusal(Exception):
    def __init__(self, status, code=""):
        self.status, self.code = status, code


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    def commit(self, files, branch="main"):
        self.refs[branch] = secrets.token_hex(20)
        self.commits[self.refs[branch]] = files
        return self.refs[branch]

    def sha(self, revision):
        if (sha := self.refs.get(revision or "main", revision)) not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.sha(revision)]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def serve(self):
        self.hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = re.fullmatch(r"Bearer (\w+)-token", self.headers.get("Authorization", ""))
        self.user, self.extra, status = token and token[1], {}, 200
        self.hub.requests.append(f"{self.command} {path}")
        try:
            if self.hub.fail and re.search(self.hub.fail, self.hub.requests[-1]):
                raise Refusal(400)
            for methods, pattern, action in self.ROUTES:
                if self.command in methods and (match := re.fullmatch(pattern, path)):
                    answer = action(self, **match.groupdict())
                    break
            else:
                raise Refusal(404, "EntryNotFound")
        except Refusal as refusal:
            status, answer = refusal.status, {"error": refusal.code or "refused", **self.extra}
            self.extra["X-Error-Code"] = refusal.code
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **self.extra}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def repo(self, kind, name, write=False):
        repo, owner = self.hub.repos.get((kind or "model", name)), self.user == name.split("/")[0]
        if repo is None or (repo.private and not owner):
            raise Refusal(404 if self.user else 401, "RepoNotFound")
        if write and not owner:
            raise Refusal(403)
        return repo

    def create(self):
        request = json.loads(self.body)
        if not self.user or request.get("organization") not in (None, self.user):
            raise Refusal(403 if self.user else 401)
        kind, name = request.get("type", "model"), f"{self.user}/{request['name']}"
        self.extra["url"] = f"{self.hub.url}/{'' if kind == 'model' else kind + 's/'}{name}"
        if (kind, name) in self.hub.repos:
            raise Refusal(409)
        self.hub.add(name, {}, request.get("visibility") == "private", kind)
        return self.extra

    def whoami(self):
        if not self.user:
            raise Refusal(401)
        return {"name": self.user, "auth": {"accessToken": {"role": "write"}}}

    def validate(self):
        assert isinstance(yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1]), dict)
        return {"errors": [], "warnings": []}

    def info(self, kind, name, revision):
        repo = self.repo(kind, name)
        siblings = [{"rfilename": path} for path in repo.files(revision)]
        return {"id": name, "sha": repo.sha(revision), "private": repo.private, "siblings": siblings}

    def tree(self, kind, name, revision):
        files = self.repo(kind, name).files(revision).items()
        return [
            {"type": "file", "path": p, "size": len(data), "oid": hashlib.sha1(data).hexdigest()} for p, data in files
        ]

    def resolve(self, kind, name, revision, path):
        repo = self.repo(kind, name)
        self.extra["X-Repo-Commit"] = repo.sha(revision)
        if path not in repo.files(revision):
            raise Refusal(404, "EntryNotFound")
        self.extra["ETag"] = f'"{hashlib.sha1(repo.files(revision)[path]).hexdigest()}"'
        return repo.files(revision)[path]

    def branch(self, kind, name, revision):
        repo = self.repo(kind, name, write=True)
        if revision in repo.refs:
            raise Refusal(409)
        repo.refs[revision] = repo.refs["main"]
        return {}

    def preupload(self, kind, name, revision):
        self.repo(kind, name, write="create_pr" not in self.path).sha(revision)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".pt")) else "regular" for path in paths}
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}

    def batch(self, kind, name):
        self.repo(kind, name, write=True)
        objects = json.loads(self.body)["objects"]
        return {
            "objects": [
                item | {"actions": {"upload": {"href": f"{self.hub.url}/lfs/{item['oid']}"}}} for item in objects
            ]
        }

    def store(self, oid):
        self.hub.blobs[oid] = self.body
        return {}

    def commit(self, kind, name, revision):
        proposed = "create_pr" in self.path
        repo = self.repo(kind, name, write=not proposed)
        files = dict(repo.files(revision))
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "header":
                if not proposed and value.get("parentCommit") not in (None, repo.sha(revision)):
                    raise Refusal(412)
            elif line["key"] == "deletedFile":
                del files[value["path"]]
            else:
                files[value["path"]] = (
                    self.hub.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
                )
        number = 1 + sum(ref.startswith("refs/pr/") for ref in repo.refs)
        sha = repo.commit(files, f"refs/pr/{number}" if proposed else revision)
        request = {"pullRequestUrl": f"{self.hub.url}/{name}/discussions/{number}"} if proposed else {}
        return {"commitUrl": f"{self.hub.url}/{name}/commit/{sha}", "commitOid": sha, **request}

    ROUTES = (
        ("POST", "/api/repos/create", create),
        ("GET", "/api/whoami-v2", whoami),
        ("POST", "/api/validate-yaml", validate),
        ("GET", rf"{API}(?:/revision/(?P<revision>.+))?", info),
        ("GET", rf"{API}/tree/(?P<revision>[^/]+)", tree),
        ("POST", rf"{API}/branch/(?P<revision>.+)", branch),
        ("POST", rf"{API}/preupload/(?P<revision>.+)", preupload),
        ("POST", rf"{API}/commit/(?P<revision>.+)", commit),
        ("POST", rf"{WEB}\.git/info/lfs/objects/batch", batch),
        ("PUT", r"/lfs/(?P<oid>\w+)", store),
        ("GET HEAD", rf"{WEB}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", resolve),
    )


class LoopbackHub:
    """Set `fail` to a pattern to refuse the requests that match it."""

    def __init__(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub, self.url = self, f"http://127.0.0.1:{server.server_port}"
        self.home = tempfile.TemporaryDirectory()
        self.reset()
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.blobs, self.requests, self.fail = {}, {}, [], None

    def add(self, name, files, private=False, kind="model"):
        self.repos[kind, name] = Repo(private)
        self.repos[kind, name].commit(files)

    def __getitem__(self, name):
        return self.repos["model", name]

    def environment(self, home=None):
        home = str(home or self.home.name)
        return {
            **{"HF_ENDPOINT": self.url, "HF_HOME": home, "HF_HUB_CACHE": f"{home}/hub", "HF_TOKEN": ""},
            **{"HF_HUB_DISABLE_XET": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"},
            **{"HF_HUB_DISABLE_PROGRESS_BARS": "1", "GRADIO_ANALYTICS_ENABLED": "False", "NO_PROXY": "127.0.0.1"},
        }
