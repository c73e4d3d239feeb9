"""Reading an object from a server that fails for a while. `ray_backend/test_s3_destinations.py` has a real one."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from raybias.io.storage import typed_location

CONTENT = b"0123456789" * 100


class Flaky(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.send_header("Last-Modified", self.date_time_string(0))
        self.send_header("ETag", '"one"')
        self.end_headers()

    def do_GET(self):
        if (fault := self.server.faults.pop(0)) == "busy":
            self.send_error(503)
        else:
            self.do_HEAD()
            self.wfile.write(CONTENT[:10] if fault == "cut short" else CONTENT)


def test_a_read_that_is_refused_and_then_cut_short_is_tried_again(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Flaky) as server:
        server.faults = ["busy", "cut short", None]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "tester")
        read = typed_location("s3://sweeps/object").read_bytes()
        server.shutdown()
    assert (read, server.faults) == (CONTENT, [])
