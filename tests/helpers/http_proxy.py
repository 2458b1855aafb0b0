"""A loopback HTTP proxy to a test server, and the base of the fault-injecting proxies."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_HOP_BY_HOP = {"connection", "content-length", "transfer-encoding", "accept-encoding", "keep-alive"}


class ProxyUrl(str):
    """A proxy's URL, with its `port` and `intervention_counts`, a `Counter` by name."""


class ProxyHandler(BaseHTTPRequestHandler):
    """A request handler whose subclass implements `relay`.

    The connection closes afterwards, unless `relay` sent a complete response.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        self.relay()

    do_GET = do_OPTIONS = do_POST

    def handle(self):
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *arguments):
        pass

    @contextmanager
    def forward_request(self):
        """Forward the request to the real server, and yield its response with the body unread."""
        headers = {k: v for k, v in self.headers.items() if k.lower() not in _HOP_BY_HOP}
        with closing(
            http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        ) as upstream:
            upstream.request(self.command, self.path, self.body, headers)
            with upstream.getresponse() as response:
                yield response

    def send_proxy_response(self, status, headers, body=None):
        """Send `status`, `headers` and `body`.

        If `body` is None, a stream follows until the close.
        """
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _HOP_BY_HOP:
                self.send_header(name, value)
        if body is None:
            self.send_header("Connection", "close")
        else:
            self.send_header("Content-Length", len(body))
            self.close_connection = False
        self.end_headers()
        self.wfile.write(body or b"")


def is_event_stream(response):
    """Return True if `response` is a stream of server-sent events."""
    return response.getheader("Content-Type", "").startswith("text/event-stream")


def iter_events(response):
    """Yield each server-sent event or heartbeat of `response`, with its final blank line."""
    event = b""
    while line := response.readline():
        event += line
        if line == b"\n":
            yield event
            event = b""


@contextmanager
def run_http_proxy(server, handler, intervention_counts, **settings):
    """Run a proxy to `server` with the class `handler`, and yield its `ProxyUrl`.

    The handler reads `intervention_counts` and the `settings` as attributes of `self.server`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as proxy:
        proxy.block_on_close = False
        proxy.socket.listen(128)
        vars(proxy).update(
            settings, upstream_port=server.port, intervention_counts=intervention_counts
        )
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        url = ProxyUrl(f"http://127.0.0.1:{proxy.server_port}")
        url.intervention_counts, url.port = intervention_counts, proxy.server_port
        try:
            yield url
        finally:
            proxy.shutdown()
