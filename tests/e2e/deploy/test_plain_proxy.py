"""Clients behind a real nginx with a bare `proxy_pass` share one quota."""

from copy import copy

import httpx
import pytest

from tests.helpers.external_tools import reserve_port, wait_until
from tests.helpers.nginx import run_nginx
from tests.helpers.servers import Server, build_auth_header

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "get_headers",
    [
        lambda number: {},
        lambda number: {"X-Forwarded-For": f"203.0.113.{number}"},
        lambda number: {"Origin": ("http://localhost", "https://site.example")[number % 2]},
    ],
    ids=["no header", "own X-Forwarded-For", "own Origin"],
)
def test_proxied_clients_share_one_quota(tmp_path, get_headers):
    settings = {"max_bytes_per_address": 50_000, "admin_keys": "app:secret"}
    with Server(tmp_path, forwarded_allow_ips=None, **settings) as server:
        port, proxy = reserve_port(), copy(server)
        site = f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {server.url}; }} }}"
        proxy.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
        with run_nginx(tmp_path, site) as proxy.process, proxy.http:
            wait_until(proxy.is_alive)

            def open_session(headers):
                return proxy.http.post("/v1/open-session", json={"input": {}}, headers=headers)

            log_bytes = 0
            for number in range(100):
                if not (response := open_session(get_headers(number))).is_success:
                    break
                opened = response.json()
                url = f"/v1/sessions/{opened['session']['id']}/log"
                log_bytes += len(
                    proxy.http.get(url, headers=build_auth_header(opened["ownerToken"])).content
                )
            assert "ROLLPROOF_MAX_BYTES_PER_ADDRESS" in response.text
            assert 25_000 < log_bytes < 51_000
            assert open_session({"X-API-Key": "secret"}).is_success
