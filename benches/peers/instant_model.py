"""A model server that takes no time, for timing the proxies in front of it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(content_type: str, answer: bytes) -> ThreadingHTTPServer:
    """Starts a server on loopback that gives every POST this answer."""

    class Model(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
