"""A loopback server with the part of the Hugging Face hub's HTTP API that resolving and downloading a model use."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

INFO_PATH = re.compile(r"/api/models/([^/]+/[^/]+)(?:/revision/([^/]+))?")
FILE_PATH = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # {repo ID: {revision: (commit, {file name: bytes})}}
        self.repositories = {}
        self.gated_repo_ids = set()
        self.downloaded_names = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def add_commit(self, repo_id, directory):
        """Publish a directory's files as the new head of main, and return the commit's hash."""
        files = {path.name: path.read_bytes() for path in sorted(directory.iterdir())}
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        self.repositories.setdefault(repo_id, {}).update(dict.fromkeys(["main", commit], (commit, files)))
        return commit

    def stop(self):
        self.shutdown()
        self.server_close()


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        match = INFO_PATH.fullmatch(path) or FILE_PATH.fullmatch(path)
        if match is None:
            return self.send_body(404)
        repo_id, revision = match[1], match[2] or "main"
        if repo_id not in self.server.repositories:
            return self.send_body(401, headers={"X-Error-Code": "RepoNotFound"})
        if revision not in self.server.repositories[repo_id]:
            return self.send_body(404, headers={"X-Error-Code": "RevisionNotFound"})
        commit, files = self.server.repositories[repo_id][revision]
        if match.re is INFO_PATH:
            siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
            info = {"id": repo_id, "sha": commit, "siblings": siblings, "cardData": {"license": "mit"}}
            return self.send_body(200, json.dumps(info).encode())
        # As on the hub, a gated model's metadata is public and its files are not.
        if repo_id in self.server.gated_repo_ids:
            return self.send_body(401, headers={"X-Error-Code": "GatedRepo"})
        if self.command == "GET":
            self.server.downloaded_names.append(match[3])
        data = files[match[3]]
        return self.send_body(200, data, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(data).hexdigest()}"'})

    do_HEAD = do_GET

    def send_body(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
