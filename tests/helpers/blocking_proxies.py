"""Proxies that reject, redirect, block or throttle requests to a test server."""

import json
import time
from collections import Counter

from tests.helpers.http_proxy import ProxyHandler, is_event_stream, iter_events, run_http_proxy
from tests.helpers.signing_device import SigningDevice

ROLL_PATH = "/v1/roll-dice"
REJECTION_MODES = ("filler", "busy")
BLOCK_PAGES = {
    "html 403": (403, "text/html", b"<h1>Forbidden \xe9</h1>"),
    "json 403": (403, "application/json", b'{"message": "Forbidden"}'),
    "foreign errors": (401, "application/json", b'{"errors": ["Log in"]}'),
    "login page": (200, "text/html", b"<h1>Log in</h1>"),
}


class _PassThroughHandler(ProxyHandler):
    def relay(self):
        with self.forward_request() as response:
            self.send_proxy_response(
                response.status,
                response.getheaders(),
                None if is_event_stream(response) else response.read(),
            )
            for event in iter_events(response):
                self.wfile.write(event)


class _RejectingHandler(_PassThroughHandler):
    def relay(self):
        proxy = self.server
        signature = self.path == ROLL_PATH and json.loads(self.body)["signature"]
        if (
            signature
            and signature not in proxy.seen_signatures
            and len(proxy.seen_signatures) < proxy.times
        ):
            proxy.seen_signatures.append(signature)
            proxy.device.play_signed()
            if proxy.mode == "busy":
                return self.send_proxy_response(503, [], b"Busy")
        return super().relay()


def run_rejecting_proxy(session, mode, times):
    """Run a proxy that invalidates the first `times` signed rolls in `session`.

    It consumes each roll's server seed with a roll of its own. With `mode` "filler" the client then
    gets BAD_SIGNATURE. With "busy" it first gets 503.
    """
    settings = {
        "device": SigningDevice(session, session.owner),
        "mode": mode,
        "times": times,
        "seen_signatures": [],
    }
    return run_http_proxy(session.server, _RejectingHandler, Counter(), **settings)


class _InterceptingHandler(_PassThroughHandler):
    def relay(self):
        if not self.path.startswith(self.server.prefix) or self.command == "OPTIONS":
            return super().relay()
        self.server.intervention_counts[self.command] += 1
        return self.send_proxy_response(*self.server.build_response(self.path))


def run_redirecting_proxy(server, status, prefix="/"):
    """Run a proxy that redirects each request under `prefix` to `server`, with `status`."""

    def build_response(path):
        return status, [("Location", server.url + path), ("Access-Control-Allow-Origin", "*")], b""

    return run_http_proxy(
        server, _InterceptingHandler, Counter(), prefix=prefix, build_response=build_response
    )


def run_blocking_proxy(server, page, prefix="/"):
    """Run a proxy that responds to each request under `prefix` with `BLOCK_PAGES[page]`."""
    status, content_type, body = BLOCK_PAGES[page]
    response = status, [("Content-Type", content_type)], body
    return run_http_proxy(
        server, _InterceptingHandler, Counter(), prefix=prefix, build_response=lambda path: response
    )


class _ThrottlingHandler(_PassThroughHandler):
    def relay(self):
        if not self.path.endswith("/log"):
            super().relay()
            return
        with self.forward_request() as response:
            body = response.read()
        self.send_proxy_response(response.status, response.getheaders())
        chunk_size = len(body) // self.server.pieces + 1
        for offset in range(0, len(body), chunk_size):
            self.wfile.write(body[offset : offset + chunk_size])
            time.sleep(self.server.gap)


def run_throttling_proxy(server, pieces, gap):
    """Run a proxy that sends a log export in `pieces` chunks, `gap` seconds apart."""
    return run_http_proxy(server, _ThrottlingHandler, Counter(), pieces=pieces, gap=gap)
