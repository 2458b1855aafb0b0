"""Real Rollproof servers, each a process on a loopback port."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx

from rollproof import KeySet, SigningKey
from tests.helpers.external_tools import reserve_port, wait_until

COMMAND = [sys.executable, "-m", "rollproof_service"]
KEY = SigningKey(bytes(range(32)))
OTHER_KEY = SigningKey(bytes(range(1, 33)))


def build_environment(**settings):
    """Return this process's environment with `settings` as its only Rollproof variables.

    For example, `redis_url` becomes ROLLPROOF_REDIS_URL.
    """
    environment = {name: value for name, value in os.environ.items() if "ROLLPROOF" not in name}
    # Tests use X-Forwarded-For to act as remote clients. None restores the default.
    environment.pop("FORWARDED_ALLOW_IPS", None)
    if proxies := settings.pop("forwarded_allow_ips", "127.0.0.1"):
        environment["FORWARDED_ALLOW_IPS"] = proxies
    return environment | {
        f"ROLLPROOF_{name.upper()}": str(value) for name, value in settings.items()
    }


def get_key_settings(settings):
    """Return the test signing key, and the dice secret if `settings` selects Redis."""
    keys = {"signing_key": KEY.as_pem().decode()}
    return keys | {"dice_secret": KEY.dice_secret()} if settings.get("redis_url") else keys


class Server:
    """A server process, as a context manager. It signs with `KEY` unless `signing_key` is set."""

    forker = None
    """The tests' `ForkServer`. Benchmarks leave it None, so that each server is a new process."""

    def __init__(self, directory, *, workers=1, command=COMMAND, **settings):
        directory.mkdir(parents=True, exist_ok=True)
        self.port = reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.socket_url = f"ws://127.0.0.1:{self.port}/graphql"
        self.command = [*command, "serve", "--port", str(self.port), "--workers", str(workers)]
        self.settings = {"data_dir": directory, **get_key_settings(settings), **settings}
        self.log_file = directory / f"server-{self.port}.log"
        self.is_forkable = command == COMMAND and workers == 1
        # There is no TLS here, and loading the certificates is slow.
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def launch(self):
        """Start the process without waiting for it."""
        with self.log_file.open("ab") as log:
            if self.is_forkable and self.forker and self.forker.is_usable:
                arguments = self.command[len(COMMAND) :]
                environment = build_environment(**self.settings)
                self.process = self.forker.start(arguments, environment, self.log_file)
                return
            self.process = subprocess.Popen(
                self.command,
                env=build_environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self):
        """Start the process, wait until it is healthy, and return this server."""
        self.launch()
        wait_until(self.is_alive)
        return self

    def is_alive(self):
        """Return True if the health check passes. Fail if the process has exited."""
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200

    def kill(self):
        """Kill the process and its workers with SIGKILL."""
        self.process.kill()  # A forked child may not have its own process group yet.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        """Shut down gracefully with SIGTERM, and kill whatever is left."""
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.http.close()
        self.stop()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def keys(self):
        return KeySet.from_jwks(self.http.get("/.well-known/jwks.json").json())

    def post_rest(self, route, token=None, /, **body):
        """POST `body` to /v1/`route` with the bearer `token`, and return the response."""
        return self.http.post(f"/v1/{route}", json=body, headers=build_auth_header(token))

    def post_ok(self, route, token=None, /, **body):
        """Call `post_rest`, assert status 200, and return the parsed body."""
        response = self.post_rest(route, token, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def post_graphql(self, query, token=None, /, **variables):
        """Send `query` with `variables` and the bearer `token`, and return the parsed body."""
        body = {"query": query, "variables": variables}
        return self.http.post("/graphql", json=body, headers=build_auth_header(token)).json()


def build_auth_header(token):
    """Return the Authorization header for `token`, or no header if it is empty."""
    return {"Authorization": f"Bearer {token}"} if token else {}


def get_rest_error(response):
    """Return the status and first error code of the REST error `response`."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["errors"][0]["code"]
