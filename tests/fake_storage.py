"""A bucket on loopback: as much of Cloud Storage's JSON API as gcsfs and TensorStore use."""

import contextlib
import email
import http.server
import itertools
import json
import re
import threading
from urllib import parse

BUCKET = "bucket"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        url = parse.urlsplit(self.path)
        self.query = dict(parse.parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        found = re.fullmatch(rf"(/upload|/download)?/storage/v1/b/{BUCKET}(/o)?/?(.*)", url.path)
        with self.server.lock:
            status, content, headers = self.route(*found.groups()) if found else self.refusal(404)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def refusal(self, status):
        return status, b"" if status == 304 else {"error": {"code": status, "message": f"Refused with {status}"}}, {}

    def route(self, transfer, objects, rest):
        name, _, copy = map(parse.unquote, rest.partition(f"/rewriteTo/b/{BUCKET}/o/"))
        if transfer == "/upload":
            return self.upload()
        if not name:
            return 200, self.listing() if objects else {"kind": "storage#bucket", "name": BUCKET}, {}
        if status := self.unmet(name) or (name not in self.server.objects and 404):
            return self.refusal(status)
        generation, data = self.server.objects[name]
        if copy:
            return 200, {"done": True, "resource": self.store(copy, data)[1]}, {}
        if self.command == "DELETE":
            del self.server.objects[name]
            return 204, b"", {}
        if self.query.get("alt") != "media":
            return 200, self.facts(name), {}
        headers = {"x-goog-generation": generation}
        if not (span := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))):
            return 200, data, headers
        part = range(len(data))[int(span[1]) : int(span[2] or len(data)) + 1] if span[1] else None
        if not (part := range(len(data))[-int(span[2]) :] if part is None else part):
            return self.refusal(416)
        return 206, data[part.start : part.stop], headers | {"Content-Range": f"bytes {part[0]}-{part[-1]}/{len(data)}"}

    def unmet(self, name):
        generation = str(self.server.objects.get(name, [0])[0])
        if self.query.get("ifGenerationMatch", generation) != generation:
            return 412
        return 304 if generation != "0" and self.query.get("ifGenerationNotMatch") == generation else None

    def facts(self, name):
        generation, data = self.server.objects[name]
        times = dict.fromkeys(["timeCreated", "updated"], "2026-01-01T00:00:00.000Z")
        sizes = {"generation": str(generation), "size": str(len(data))}
        return {"kind": "storage#object", "bucket": BUCKET, "name": name, **sizes, **times}

    def listing(self):
        prefix, items, folders = self.query.get("prefix", ""), [], set()
        start, end = self.query.get("startOffset", ""), self.query.get("endOffset", "\U0010ffff")
        for name in sorted(own for own in self.server.objects if own.startswith(prefix) and start <= own < end):
            if "delimiter" in self.query and "/" in name[len(prefix) :]:
                folders.add(name[: name.index("/", len(prefix)) + 1])
            else:
                items.append(self.facts(name))
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def store(self, name, data):
        if status := self.unmet(name) or (self.server.refuses(name) and 403):
            return self.refusal(status)
        self.server.objects[name] = next(self.server.generations), bytes(data)
        return 200, self.facts(name), {}

    def upload(self):
        if "upload_id" in self.query:
            name, data = self.server.uploads[self.query["upload_id"]]
            data += self.body
            if self.headers.get("Content-Range", "").endswith("/*"):
                return 308, b"", {"Range": f"bytes=0-{len(data) - 1}"}
            return self.store(name, data)
        if self.query["uploadType"] == "media":
            return self.store(self.query["name"], self.body)
        if self.query["uploadType"] == "multipart":
            boundary = email.message_from_string(f"Content-Type: {self.headers['Content-Type']}").get_boundary()
            facts, data = (own.split(b"\n\n", 1)[1][:-1] for own in self.body.split(f"--{boundary}".encode())[1:3])
            return self.store(json.loads(facts)["name"], data)
        number = str(next(self.server.generations))
        self.server.uploads[number] = self.query.get("name") or json.loads(self.body)["name"], bytearray()
        return 200, b"", {"Location": f"{self.server.url}/upload/storage/v1/b/{BUCKET}/o?upload_id={number}"}


@contextlib.contextmanager
def serving(home):
    """A process given the server's `variables` finds no credentials, and asks no other host for any."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"127.0.0.1:{server.server_port}"
        server.url, server.lock, server.generations = f"http://{address}", threading.Lock(), itertools.count(1)
        server.objects, server.uploads, server.refuses = {}, {}, lambda name: False
        server.handle_error = lambda *_: None  # A killed client.
        server.variables = {
            **dict.fromkeys(["STORAGE_EMULATOR_HOST", "TENSORSTORE_GCS_HTTP_URL"], server.url),
            **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"], address),
            **dict.fromkeys(["HOME", "CLOUDSDK_CONFIG"], str(home)),
            "GOOGLE_APPLICATION_CREDENTIALS": "",
            "NO_GCE_CHECK": "true",
            "TENSORSTORE_GCS_BACKEND": "gcs",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
