"""A webhook receiver that verifies each signature with the Standard Webhooks package."""

import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.helpers.external_tools import reserve_port, wait_until

SECRET = "whsec_" + "c2VjcmV0" * 5


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver, body = self.server.receiver, self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(SECRET).verify(body, dict(self.headers))
        event |= {"id": self.headers["webhook-id"], "path": self.path, "body": body}
        event["headers"] = {name.lower(): value for name, value in self.headers.items()}
        receiver.attempts.append(event)
        if (status := receiver.get_status(event)) < 300:
            receiver.accepted.append(event)
        headers = {"location": "/elsewhere", "content-length": "0", "connection": "close"}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | receiver.response_headers).items():
                self.send_header(name, value)
            self.end_headers()

    def do_CONNECT(self):
        self.server.receiver.tunnel_targets.append(self.path)
        self.send_error(403)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class Receiver:
    """A reusable context manager for the server. `get_status` selects each response's status."""

    def __init__(self):
        self.port = reserve_port()
        self.settings = {
            "webhook_url": f"http://127.0.0.1:{self.port}/hook",
            "webhook_secret": SECRET,
        }
        self.attempts, self.accepted, self.get_status = [], [], lambda event: 200
        self.response_headers, self.tunnel_targets = {}, []

    def __enter__(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def filter_events(self, driver, events=None):
        """Return those `events`, by default the accepted ones, for the session of `driver`."""
        events = self.accepted if events is None else events
        return [event for event in [*events] if event["data"]["session"]["id"] == driver.id]

    def wait_for_events(self, driver, last_sequence):
        """Return the accepted events of `driver`'s session, once they include `last_sequence`."""
        wait_until(lambda: last_sequence in get_sequences(self.filter_events(driver)))
        return self.filter_events(driver)


def get_metric(server, name):
    """Return the value of the metric rollproof_`name` on `server`."""
    text = server.http.get("/metrics").text
    return float(re.search(rf"^rollproof_{re.escape(name)} (\S+)", text, re.MULTILINE)[1])


def get_backlog(server):
    """Return the counts of queues and of events in the outbox."""
    return tuple(get_metric(server, f"webhook_backlog_{unit}") for unit in ("sessions", "entries"))


def get_sequences(events):
    """Return the sequence of each of `events`."""
    return [event["data"]["entry"]["sequence"] for event in events]
