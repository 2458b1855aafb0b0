"""Play a round of a raid, in which each phone acts only when a push message tells it to."""

import os
import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue
from urllib.parse import urlsplit
from uuid import uuid4

from standardwebhooks import WebhookVerificationError

from rollproof_client import Client

from .game import derive_signing_key
from .pushes import Push, PushNotifier
from .raids import Raids


def start_webhook_server(notifier: PushNotifier) -> None:
    """Pass webhooks to `notifier` from a background thread."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                body = self.rfile.read(int(self.headers["content-length"]))
                notifier.handle_webhook(body, dict(self.headers))
                self.send_response_only(204)
            except WebhookVerificationError:
                self.send_response_only(400)
            self.end_headers()

    port = urlsplit(os.environ["ROLLPROOF_WEBHOOK_URL"]).port or 80
    server = HTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main(url: str = "http://127.0.0.1:8000") -> None:
    """Play one round on the server at `url`."""
    name, _, admin_key = os.environ["ROLLPROOF_ADMIN_KEYS"].partition(":")
    push_queue, secret, raid = Queue[Push](), secrets.token_bytes(32), uuid4()
    start_webhook_server(
        PushNotifier(os.environ["ROLLPROOF_WEBHOOK_SECRET"], name, push_queue.put, sent=set())
    )
    with Client(url, api_key=admin_key, signing_key=derive_signing_key(secret)) as client:
        raids = Raids(client, secret)
        raids.start_raid(raid, ["account-1", "account-2"])
        while (push := push_queue.get(timeout=60)).raid != str(raid) or push.round != 2:
            if push.raid != str(raid):  # It is from an earlier run.
                continue
            print(f"Push to {push.account}: {push.text}")
            if push.call is None:
                print(" ", raids.search_room(push.raid, push.account, uuid4()))
            else:
                print(" ", raids.throw_save(push.raid, push.account, push.call))


main(*sys.argv[1:])
