"""A scripted server, for the faults that no real one gives on demand."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with server.lock:
            server.requests.append((time.monotonic(), self.headers))
            server.paths.append(self.path)
            server.open += 1
            server.most_open = max(server.most_open, server.open)
            number = len(server.requests)
        status, headers, answer = server.script(number, json.loads(body) if body else self.path)
        with server.lock:
            server.open -= 1
        content = answer.encode() if isinstance(answer, str) else json.dumps(answer).encode()
        with suppress(OSError):  # the client gave up
            self.send_response(status)
            for name, value in {"Content-Length": len(content), "Content-Type": "application/json", **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def scripted(script):
    """`script` takes a request's number, from 1, and its body or path; it gives a status, headers and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.lock, server.requests, server.open, server.most_open = script, threading.Lock(), [], 0, 0
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
