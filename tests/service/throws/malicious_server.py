"""A malicious server operator, who is also the game master.

They read every seed from the store, hold the signing key, and run a proxy between the players and
the server.
"""

import json
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from itertools import count

from rollproof import ServerDice
from rollproof.dice.sources import ThrownDice
from tests.helpers.http_proxy import ProxyHandler, is_event_stream, iter_events, run_http_proxy

JSON_HEADERS = [("Content-Type", "application/json")]


def build_error_reply(code="COST_TOO_HIGH", status=422):
    return status, {"errors": [{"code": code, "message": "No.", "field": []}]}


class MaliciousServer:
    def __init__(self, session):
        self.session = session

    def _read_field(self, name):
        query = (
            "SELECT value FROM fields JOIN sessions ON session = number WHERE id = ? AND name = ?"
        )
        with closing(
            sqlite3.connect(self.session.server.settings["data_dir"] / "sessions.sqlite3")
        ) as db:
            return json.loads(db.execute(query, (self.session.id, name)).fetchone()[0])

    def find_winning_request_id(self):
        """Return a request id for which the next unsigned d20 rolls 20."""
        head = self._read_field("head")
        ids = (f"{head['sequence']}-{number}" for number in count())
        seed = bytes.fromhex(head["nextSeed"])
        return next(
            request_id for request_id in ids if ServerDice(seed, request_id).next_face(20, "") == 20
        )

    def predict_roll(self, seed_key, signature):
        """Return the d20 that `signature` rolls with the seed `seed_key`."""
        return ThrownDice(bytes.fromhex(self._read_field(f"seed:{seed_key}")), signature).next_face(
            20, ""
        )

    @contextmanager
    def intercept_routes(self, **routes):
        """Run a proxy, and yield its URL.

        Each function in `routes` receives a request's body and `send`, which forwards it. It
        returns a status and a body, or None to forward the request unchanged.
        """
        interceptors = {
            f"/v1/{name.replace('_', '-')}": interceptor for name, interceptor in routes.items()
        }
        with run_http_proxy(
            self.session.server, _InterceptingHandler, Counter(), routes=interceptors
        ) as url:
            yield url


class _InterceptingHandler(ProxyHandler):
    def relay(self):
        def send():
            with self.forward_request() as reply:
                return json.loads(reply.read())

        interceptor = self.server.routes.get(self.path)
        if interceptor and (reply_override := interceptor(json.loads(self.body), send)):
            self.server.intervention_counts[self.path] += 1
            self.send_proxy_response(
                reply_override[0], JSON_HEADERS, json.dumps(reply_override[1]).encode()
            )
            return
        with self.forward_request() as reply:
            self.send_proxy_response(
                reply.status, reply.getheaders(), None if is_event_stream(reply) else reply.read()
            )
            for event in iter_events(reply):
                self.wfile.write(event)
