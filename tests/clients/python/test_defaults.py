"""The Python and JavaScript clients have the same default timeouts and retries."""

import json
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from rollproof import Refusal
from rollproof_client import Client, Unanswered, subscription
from tests.helpers.external_tools import ROOT, find_node

RATE_LIMITED = {"errors": [{"code": "RATE_LIMITED", "message": "Wait.", "field": []}]}
SCENARIOS = {
    "unavailable": {"status": 503, "headers": {}, "body": {}},
    "rate limited": {"status": 429, "headers": {"Retry-After": "7"}, "body": RATE_LIMITED},
    "long delay": {"status": 503, "headers": {"Retry-After": "60"}, "body": {}},
    "no response": None,
}
SCRIPT = """
import { mock } from "node:test";
import { Client } from "./src/client.js";
import { Transport } from "./src/transport.js";

mock.timers.enable({ apis: ["setTimeout", "Date"] });
Math.random = () => 0.5;
const attemptTimes = {};
for (const [name, response] of Object.entries(JSON.parse(process.argv[1]))) {
  const [start, times] = [Date.now(), (attemptTimes[name] = [])];
  const fetch = async (url, { signal }) => {
    times.push(Date.now() - start);
    if (response) return new Response(JSON.stringify(response.body), response);
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    throw signal.reason;
  };
  let isDone = false;
  new Client("http://mock.invalid", { fetch }).call("ruleSystems", {}).catch(() => (isDone = true));
  while (!isDone) {
    await new Promise(setImmediate);
    mock.timers.tick(50);
  }
}
const idleTimeout = new Transport("http://mock.invalid", {}).subscriptionIdleTimeout;
console.log(JSON.stringify({ attemptTimes, idleTimeout }));
"""


@pytest.fixture(scope="module")
def javascript():
    command = [find_node(), "--input-type=module", "--eval", SCRIPT, json.dumps(SCENARIOS)]
    return json.loads(subprocess.check_output(command, cwd=ROOT / "clients/js", timeout=60))


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_retry_schedules_match(javascript, scenario, monkeypatch):
    clock, attempt_times = SimpleNamespace(seconds=0), []

    def advance_clock(seconds):
        clock.seconds += seconds

    def handle_request(request):
        attempt_times.append(round(clock.seconds * 1000))
        if response := SCENARIOS[scenario]:
            return httpx.Response(
                response["status"], headers=response["headers"], json=response["body"]
            )
        advance_clock(request.extensions["timeout"]["read"])
        raise httpx.ReadTimeout("timed out")

    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", lambda: clock.seconds)
        patch.setattr("time.sleep", advance_clock)
        patch.setattr("random.random", lambda: 0.5)
        http = httpx.Client(transport=httpx.MockTransport(handle_request))
        with (
            Client("http://mock.invalid", http=http) as client,
            pytest.raises((Unanswered, Refusal)),
        ):
            client.call("ruleSystems")
    assert attempt_times == javascript["attemptTimes"][scenario]


@pytest.mark.slow
def test_idle_timeouts_match(javascript):
    assert javascript["idleTimeout"] == subscription.IDLE_TIMEOUT_SECONDS * 1000
