"""A proxy that injects network faults into REST requests and subscriptions.

with run_faulty_proxy(server) as url:
    ...  # Use a client timeout below `stall`. The server may be restarted.
assert url.intervention_counts.keys() >= set(FAULTS)
"""

import random
import select
import threading
import time
from collections import Counter

from tests.helpers.http_proxy import ProxyHandler, is_event_stream, iter_events, run_http_proxy

# Each fault's name, and its relative probability.
FAULTS = {
    "lost request": 3,
    "late request": 1,  # Forwarded only after the client has timed out.
    "lost reply": 5,
    "cut reply": 3,
    "delayed reply": 5,
    "stalled reply": 1,
    "bad gateway": 2,  # Sent after the server has executed the request.
}
SUBSCRIPTION_FAULTS = {"lost feed": 3, "cut event": 3, "delayed event": 3, "stalled feed": 1}


class _FaultyHandler(ProxyHandler):
    def draw_fault(self, faults):
        with self.server.lock:
            if fault := self.server.choose_fault(self.path, faults):
                self.server.intervention_counts[fault] += 1
        return fault

    def wait_for_disconnect(self):
        """Block until the client disconnects, for at most `stall` seconds."""
        select.select([self.connection], [], [], self.server.stall)

    def relay(self):
        fault = self.draw_fault(FAULTS)
        if fault == "lost request":
            return
        if fault == "late request":
            self.wait_for_disconnect()
            time.sleep(0.05)
        with self.forward_request() as response:
            body = None if is_event_stream(response) else response.read()
            if fault == "delayed reply":
                time.sleep(0.05)
            if fault == "stalled reply":
                self.wait_for_disconnect()
            elif fault == "bad gateway":
                self.send_proxy_response(
                    502, [("Content-Type", "text/html")], b"<h1>Bad Gateway</h1>"
                )
            elif fault == "cut reply":
                head = (
                    f"HTTP/1.1 {response.status} \r\nContent-Length: {len(body or '') + 1}\r\n\r\n"
                )
                self.wfile.write(head.encode() + (body or b"")[:20])
            elif fault not in ("lost reply", "late request"):
                self.send_proxy_response(response.status, response.getheaders(), body)
                if body is None:
                    self.relay_events(response)

    def relay_events(self, response):
        for event in iter_events(response):
            match self.draw_fault(SUBSCRIPTION_FAULTS):
                case "lost feed":
                    return
                case "cut event":
                    self.wfile.write(event[: len(event) // 2])
                    return
                case "stalled feed":
                    self.wait_for_disconnect()
                    return
                case "delayed event":
                    time.sleep(0.02)
            self.wfile.write(event)


def run_faulty_proxy(server, *, rate=0.2, stall=2.0, seed=0, script=None):
    """Run a proxy to `server` that injects a fault into a fraction `rate` of requests and events.

    Faults are drawn from `seed`, and a stall lasts at most `stall` seconds. A `script` replaces the
    random choice: {"/v1/roll-dice": ["lost reply", None, "cut reply"]} lists the fault for each
    successive request or event on that path. A test may append to its lists at any time.
    """
    rng = random.Random(seed)

    def choose_fault(path, faults):
        if script is not None:
            scripted_faults = script.get(path)
            return (
                scripted_faults.pop(0)
                if scripted_faults and scripted_faults[0] in (None, *faults)
                else None
            )
        return rng.choices([*faults], [*faults.values()])[0] if rng.random() < rate else None

    return run_http_proxy(
        server,
        _FaultyHandler,
        Counter(),
        choose_fault=choose_fault,
        stall=stall,
        lock=threading.Lock(),
    )
