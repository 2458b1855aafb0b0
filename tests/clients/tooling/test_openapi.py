"""Clients that third-party tools generate from /openapi.json send the README's requests."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rollproof.registry.rulebook import BUILT_IN
from rollproof.sessions.management import get_outcome_types
from tests.helpers.external_tools import NODE_MODULES, ROOT, TSC, find_node, find_program
from tests.helpers.session_driver import SessionDriver

TEST_DIRECTORY = Path(__file__).parent
README = (ROOT / "README.md").read_text("utf-8")
# The generator needs its own environment, since it requires an older typer.
GENERATOR = ["tool", "run", "--quiet", "--python", sys.executable]
GENERATOR += ["--from", "openapi-python-client==0.29.1"]

TROLL = {"dice": {"seed": "troll"}}
FIGHTER = {"characterClass": "FIGHTER", "level": 7}
REQUESTS = {
    "resolve-cast": {"input": {"character": "Mira", "caster": {"die": "D8"}, "cost": 3}, **TROLL},
    "resolve-hit": {"input": {"character": "Belorgt", "combatant": FIGHTER}, **TROLL},
    **{
        route: json.loads(body)
        for route, body in re.findall(r"/v1/([\w-]+)[^'\n]* -d '([^']*)'", README)
    },
}


@pytest.fixture
def output_directory(server, tmp_path):
    (tmp_path / "openapi.json").write_bytes(server.http.get("/openapi.json").content)
    return tmp_path


@pytest.fixture(scope="module")
def played_session(server):
    session = SessionDriver(server)
    session.play_every_operation()
    session.roll(secret=True)
    return session


def run_command(*command, cwd):
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def check_summaries(summaries):
    assert len(summaries) == len(REQUESTS) > 2
    assert [summary for summary in summaries[:2] if summary not in README] == []
    assert all(summaries)


@pytest.mark.slow
def test_openapi_python_client(server, played_session, output_directory):
    uv = [find_program("uv"), *GENERATOR]
    (output_directory / "config.yaml").write_text("post_hooks: []")
    options = ["--meta=none", "--config=config.yaml", "--output-path=generated"]
    generate = ["openapi-python-client", "generate", "--path=openapi.json", "--fail-on-warning"]
    run_command(*uv, *generate, *options, cwd=output_directory)

    (output_directory / "use.py").write_text(
        (TEST_DIRECTORY / "generated_client_usage.py").read_text()
    )
    arguments = server.url, json.dumps(REQUESTS), played_session.id, played_session.viewer
    summaries, outcome_types = json.loads(
        run_command(*uv, "python", "use.py", *arguments, cwd=output_directory)
    )
    check_summaries(summaries)
    assert outcome_types.pop("sealed") == "SealedOutcome"
    assert outcome_types.keys() > {"startRest", "wakeUp", "finishRest", "restOvernight"}
    assert outcome_types == {
        name: get_outcome_types(BUILT_IN)[name].__name__ for name in outcome_types
    }


TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

const client = createClient<paths>({ baseUrl: URL_ });
const summaries = [CALLS].map((response) => response.data?.summary);

// @ts-expect-error: D7 is not a PowerDie.
const invalid: components["schemas"]["CasterInput"] = { die: "D7" };

const headers = { Authorization: "Bearer " + TOKEN };
const page = await client.POST("/v1/session-entries", { body: { id: ID_ }, headers });
const entries: components["schemas"]["SessionEntry"][] = page.data ?? [];
const awake: boolean[] = [];
for (const entry of page.data ?? []) {
  if (entry.operation === "wakeUp" && !("systems" in entry.outcome)) {
    awake.push(entry.outcome.awake);
  }
}
console.log(JSON.stringify([summaries, awake]));
"""


@pytest.mark.slow
def test_openapi_typescript(server, played_session, output_directory):
    (output_directory / "node_modules").symlink_to(NODE_MODULES)
    run_command(
        find_node(),
        NODE_MODULES / "openapi-typescript/bin/cli.js",
        "openapi.json",
        "-o",
        "schema.d.ts",
        cwd=output_directory,
    )
    calls = (
        f'await client.POST("/v1/{route}", {{ body: {json.dumps(body)} }})'
        for route, body in REQUESTS.items()
    )
    source = TYPESCRIPT.replace("CALLS", ",\n".join(calls))
    for name, value in {
        "URL_": server.url,
        "TOKEN": played_session.viewer,
        "ID_": played_session.id,
    }.items():
        source = source.replace(name, json.dumps(value), 1)
    (output_directory / "use.mts").write_text(source)
    options = ["--strict", "--module", "nodenext", "--target", "es2022"]
    run_command(find_node(), TSC, *options, "use.mts", cwd=output_directory)

    summaries, awake = json.loads(run_command(find_node(), "use.mjs", cwd=output_directory))
    check_summaries(summaries)
    assert awake in ([True], [False])


def test_reference_explains_session_requests(server):
    document = server.http.get("/openapi.json").json()
    posts = {route: path["post"] for route, path in document["paths"].items() if "post" in path}
    for route, post in posts.items():
        if "SESSION_ID" in json.dumps(post["requestBody"]):
            assert re.search("Replace `SESSION_ID`.* authorise with", post["description"]), route

    opening = posts["/v1/open-session"]["requestBody"]["content"]["application/json"]["example"]
    opened = server.post_ok("open-session", **opening)
    steps = document["info"]["description"].replace("SESSION_ID", opened["session"]["id"])
    route, body = re.search(r"`/v1/([\w-]+)`:\s+```json(.*?)```", steps, re.DOTALL).groups()
    assert (
        server.post_ok(route, opened["ownerToken"], **json.loads(body))["receipt"]["sequence"] == 1
    )

    recharge = document["components"]["schemas"]["CasterInput"]["properties"]["recharge"]
    assert recharge["description"].endswith('Default: `"NORMAL"`.')
