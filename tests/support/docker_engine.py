"""A stand-in for Docker's HTTP API on a Unix socket. It keeps records, and runs nothing."""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qs, unquote, urlsplit

IMAGE = {"Id": "sha256:" + "ab" * 32, "RepoTags": ["nginx:latest"], "Config": {}}


class Engine:
    def __init__(self):
        self.records = {"containers": [], "networks": [], "volumes": []}

    def find(self, kind, name):
        found = (e for e in self.records[kind] if name in (e["Id"], e["Name"].lstrip("/")))
        return next(found, None)

    def answer(self, method, path, query, body):
        """The status and the body of the reply."""
        kind, name, action = [*path.split("/"), "", ""][:3]
        if kind == "version":
            return 200, {"ApiVersion": "1.44", "Version": "25.0.0"}
        if kind == "images" and name in (IMAGE["Id"], "nginx", "nginx:latest"):
            return 200, IMAGE
        if kind in self.records and name == "create":
            return 201, self._create(kind, query, body)
        if kind in self.records and name in ("", "json"):
            return 200, self._list(kind)
        if not (record := kind in self.records and self.find(kind, name)):
            return 404, {"message": f"No such object: {path}"}
        if method == "DELETE":
            self.records[kind].remove(record)
        elif action == "rename":
            record["Name"] = "/" + query["name"][0]
        elif action in ("start", "stop"):
            record["State"]["Running"] = action == "start"
        return (200, record) if method == "GET" else (204, None)

    def _create(self, kind, query, body):
        record = {"Id": uuid.uuid4().hex * 2}
        if kind == "containers":
            record |= {
                "Name": "/" + query.get("name", [record["Id"][:8]])[0],
                "Image": IMAGE["Id"],
                "HostConfig": body.pop("HostConfig", {}),
                "Config": body,
                "State": {"Running": False, "Paused": False},
                "NetworkSettings": {"Networks": {}},
            }
        else:
            record |= {"Containers": {}, "Scope": "local"} | body
        self.records[kind].append(record)
        return record

    def _list(self, kind):
        if kind == "containers":
            listed = self.records[kind]
            return [{"Id": e["Id"], "Names": [e["Name"]], "Status": "Up"} for e in listed]
        return {"Volumes": self.records[kind]} if kind == "volumes" else self.records[kind]


class _Handler(BaseHTTPRequestHandler):
    def reply(self):
        url = urlsplit(self.path)
        path = re.sub(r"^/(v[\d.]+/)?", "", unquote(url.path))
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, data = self.server.engine.answer(self.command, path, parse_qs(url.query), body)
        content = b"" if data is None else json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if content:  # or else the client may have gone already
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = reply

    def log_message(self, *_):
        """It would ask for the peer's address, and a Unix socket has none."""


@contextmanager
def docker_engine(socket_path):
    with ThreadingUnixStreamServer(str(socket_path), _Handler) as server:
        server.engine = Engine()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.engine
        finally:
            server.shutdown()
