"""Installed outside the checkout, `rollproof serve` works with no configuration."""

import subprocess
import sys

import pytest

from tests.helpers.external_tools import ROOT, find_program, skip_or_fail
from tests.helpers.servers import Server, build_environment
from tests.service.mcp.driver import connect_stdio

HIT = {"combatant": {"characterClass": "FIGHTER", "level": 7}}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_works(source, tmp_path, monkeypatch):
    uv, command = find_program("uv"), tmp_path / "venv/bin/rollproof"
    monkeypatch.chdir(tmp_path)
    if source == "wheel":
        subprocess.run([uv, "build", "--quiet", ROOT, "--out-dir", "dist"], check=True)
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        package = (
            f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else skip_or_fail("a git clone")
        )
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, "venv"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", "venv", package], check=True)

    with Server(tmp_path, command=[command], signing_key="") as server:
        query = "mutation ($hit: HitInput!) { resolveHit(input: $hit) { receipt { token } } }"
        receipt = server.post_graphql(query, hit=HIT)["data"]["resolveHit"]["receipt"]
        (tmp_path / "keys.json").write_bytes(server.http.get("/.well-known/jwks.json").content)
        assert server.post_ok("open-session", input={})["session"]["sequence"] == 0
        for page in (
            "/",
            "/verify",
            "/docs",
            "/graphql",
            "/static/rollproof-verify.js",
            "/static/client/index.js",
            "/static/verify/index.js",
        ):
            assert server.http.get(page, headers={"Accept": "text/html"}).status_code == 200
    verify = [command, "verify", "-", "--keys", "keys.json"]
    report = subprocess.check_output(
        verify, input=receipt["token"], env=build_environment(), text=True
    )
    assert report.startswith("Valid.")
    with connect_stdio(tmp_path, command=[str(command)]) as mcp_client:
        assert mcp_client.request("read_resource", "rollproof://rules/dice").contents[0].text
