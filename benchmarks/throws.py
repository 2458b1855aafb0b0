"""The cost of signed actions and calls, the requests per throw, and verifying a long log."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any
from uuid import uuid4

from benchmarks import report, workload
from benchmarks.load import LoadMeter, build_http_request, pin_processes
from rollproof import verify_log
from tests.helpers.external_tools import find_node
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import D20, SigningDevice
from tests.helpers.stores import run_store

PLAYERS = 6
HIT = "resolveHit"
SCRIPT = Path(__file__).with_name("throws.js")


class Party:
    """A session of six players. Its builders return one request for each player."""

    def __init__(self, server: Server) -> None:
        self.heroes = [{"id": f"{n}", **workload.STATES[HIT]} for n in range(PLAYERS)]
        self.session = SessionDriver(server, characters=self.heroes)
        self.devices = [
            SigningDevice.create_player(self.session, f"{n}", [f"{n}"]) for n in range(PLAYERS)
        ]

    def build_request(self, route: str, token: str, **arguments: Any) -> bytes:
        return build_http_request(
            f"/v1/{route}", arguments | {"session": {"id": self.session.id}}, token
        )

    def build_resets(self) -> list[bytes]:
        return [
            self.build_request("set-character", self.session.owner, input=hero)
            for hero in self.heroes
        ]

    def _build_hit(self, device: SigningDevice, token: str, **arguments: Any) -> bytes:
        action = workload.ACTIONS[HIT] | {"character": device.name}
        return self.build_request(
            "resolve-hit", token, input=action, **{"requestId": _generate_request_id()} | arguments
        )

    def build_unsigned_hits(self) -> list[bytes]:
        return [self._build_hit(device, device.token) for device in self.devices]

    def build_signed_hits(self) -> list[bytes]:
        return [
            self._build_hit(device, **device.build_signed_arguments()) for device in self.devices
        ]

    def build_calls(self) -> list[bytes]:
        owner = self.session.owner
        return [
            self._build_hit(device, owner, call={"thrower": device.name}) for device in self.devices
        ]

    def build_throws(self) -> list[bytes]:
        calls = self.session.get_state()["calls"]
        return [
            self.build_request(
                "throw-dice", **self.devices[int(c["thrower"])].build_throw_arguments(c)
            )
            for c in calls
        ]


def _generate_request_id() -> str:
    return str(uuid4())


def measure_costs(server: Server, rounds: int) -> dict[str, float]:
    """Return the server's CPU microseconds per request, keyed by the builder's name."""
    parties = [Party(server) for _ in range(workload.CONNECTIONS)]
    steps = (
        Party.build_unsigned_hits,
        Party.build_signed_hits,
        Party.build_calls,
        Party.build_throws,
    )
    meters = {step: LoadMeter(server) for step in steps}
    for _ in range(rounds):
        for step, meter in meters.items():
            if step is not Party.build_throws:
                LoadMeter(server).send_burst([party.build_resets() for party in parties])
            meter.send_burst([step(party) for party in parties])
    return {step.__name__: meter.cpu_microseconds for step, meter in meters.items()}


def build_long_log(server: Server, entries: int) -> list[str]:
    """Return a log of `entries` receipts that mixes signed actions, calls and throws."""
    party = Party(server)
    while party.session.get_state()["sequence"] < entries:
        calls = [
            party.build_request(
                "roll-dice", party.session.owner, input=D20, call={"thrower": device.name}
            )
            for device in party.devices * 4
        ]
        LoadMeter(server).send_burst([party.build_resets() + party.build_signed_hits() + calls])
        LoadMeter(server).send_burst([party.build_throws()])
    return party.session.export_log()[:entries]


def iter_verifiers(
    server: Server, directory: Path
) -> Iterator[tuple[str, Callable[[list[str]], float]]]:
    """Yield each verifier's name, and a function that returns its seconds to verify a log."""

    def measure_python(log: list[str]) -> float:
        keys, started = server.keys, time.perf_counter()
        if problems := verify_log(log, keys).problems:
            raise RuntimeError(problems)
        return time.perf_counter() - started

    def measure_node(log: list[str]) -> float:
        (file := directory / "log").write_text("\n".join(log))
        return float(_run_node_script("check", server.url, str(file)))

    yield from (("Python", measure_python), ("Node", measure_node))


def _run_node_script(*arguments: str) -> Any:
    return json.loads(subprocess.check_output([find_node(), SCRIPT, *arguments]))


def run_benchmark(directory: Path, rounds: int = 15, entries: int = 20_000) -> None:
    """Print request costs over `rounds`, and the verification time of a log of `entries`."""
    rows, ratios = [], []
    for store_type, name in (("redis", "Redis"), ("sqlite", "SQLite")):
        with (
            run_store(store_type, directory / store_type) as store,
            store.create_server() as server,
        ):
            pin_processes([server], [node.process.pid for node in store.nodes])
            cpu = measure_costs(server, rounds)
        rows.append((name, *(f"{cost:.0f}" for cost in cpu.values())))
        call_and_throw = cpu["build_calls"] + cpu["build_throws"]
        ratios.append(
            (
                f"Signed / unsigned, {name}",
                cpu["build_signed_hits"] / cpu["build_unsigned_hits"],
                1.3,
            )
        )
        ratios.append(
            (f"Call and throw / unsigned, {name}", call_and_throw / cpu["build_unsigned_hits"], 2.5)
        )
    with Server(directory) as server:
        ratios.append(
            ("Requests / players who roll at once", _run_node_script("party", server.url), 1)
        )
        log = build_long_log(server, entries)
        for name, measure in iter_verifiers(server, directory):
            short = log[: entries // 10]
            # The short log is verified before and after, to average out changes in load.
            times = [measure(sample) for sample in (short, short, log, short, short)]
            ratio = times.pop(2) / 10 / fmean(times)
            ratios.append(
                (
                    f"Verification per entry, {entries:,} entries / {len(short):,}, {name}",
                    ratio,
                    1.2,
                )
            )
    report.print_table(
        "CPU µs per hit in a session", ["Store", "Unsigned", "Signed", "Call", "Throw"], rows
    )
    report.print_maximum_targets(*ratios)
