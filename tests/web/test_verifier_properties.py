"""Randomized and memory tests of the Python verifier and rollproof-verify.js."""

import gc
import random
import sys
from enum import Enum

import pytest

from rollproof import verify_log, verify_receipt
from rollproof.receipts.claims import compute_receipt_id
from rollproof.receipts.log_verifier import _LogAudit
from rollproof.receipts.sealing import is_sealed, strip_disclosure
from rollproof.registry.rulebook import Rulebook
from tests.helpers.cases import load_cases
from tests.helpers.format_2_vectors import (
    BELORGT,
    GOBLIN,
    HIT,
    MIRA,
    ForgerySession,
    build_faces_argument,
    decode_claims,
    edit_receipt,
    rewrite_log,
    strip_disclosures,
)
from tests.helpers.servers import KEY
from tests.helpers.slow_marker import get_example_count

JWKS = KEY.public.as_jwks()
GET_LOG_PROBLEMS = "m.verifyLog(...a).then((report) => report.problems)"
FULL_CHARACTER = MIRA | {"combatant": BELORGT["combatant"], "adventurer": {}}
CORRECTIONS = [
    {"hidden": True},
    {"hidden": False},
    {"name": "Renamed"},
    {"combatant": {"wounds": 0}},
    {"combatant": {"characterClass": "THIEF", "level": 4}},
    {"adventurer": {"energy": 0, "incapacitated": False}},
    {"adventurer": {"energy": 50}, "hidden": False},
    {"pack": MIRA["pack"]},
]
ARBITRARY_VALUES = [
    ...,
    None,
    True,
    0,
    -1,
    1,
    2,
    2**40,
    "",
    "mira",
    "goblin",
    [],
    [[]],
    [{}],
    {},
    {"id": 1},
]


def generate_random_log(server, seed):
    """Return the log of the random owner and player requests that the server accepted."""
    rng, character_ids = random.Random(seed), ["mira", "one", "two"]
    session = ForgerySession(server, [FULL_CHARACTER | {"id": name} for name in character_ids])
    player, entry_count = session.invite(targetsAnyone=True), 1
    for _ in range(50):
        character_id, other_id = rng.sample(character_ids, 2)
        character_input = {"character": character_id}
        actions = [
            ("resolve-hit", HIT | character_input | {"by": "mira"}),
            ("resolve-area-hit", {"targets": [character_input, {"character": other_id}]}),
            ("resolve-cast", character_input | {"cost": 3}),
            ("use-supply", character_input | {"supply": "oil"}),
            ("rest-overnight", character_input),
            ("roll-dice", character_input | {"notation": "d6"}),
        ]
        entries = [
            ("set-character", FULL_CHARACTER | {"id": character_id, "hidden": rng.random() < 0.7}),
            ("set-character", GOBLIN | {"id": character_id}),
            *[
                (
                    "correct-character",
                    character_input | {"reason": "A trap"} | rng.choice(CORRECTIONS),
                )
            ]
            * 3,
            *[("revert-entry", {"sequence": entry_count - rng.randrange(3), "reason": "A slip"})]
            * 6,
            ("remove-character", {"character": "two"}),
        ]
        if rng.random() < 0.5:
            token = rng.choice([player, None, None])
            response = session.send(*rng.choice(actions), token=token, secret=rng.random() < 0.4)
        else:
            response = session.send(*rng.choice(entries))
        assert response.status_code < 500, response.text
        entry_count += response.status_code == 200
    return session.export_log()


def test_partly_sealed_logs_verify(server, run_in_node):
    sealed_operations = set()
    for seed in range(get_example_count(40, quick=3)):
        log, rng = generate_random_log(server, seed), random.Random(seed)
        sealed_operations |= {
            decode_claims(token)["sealed"]["operation"] for token in log if is_sealed(token)
        }
        for strip_probability in (0, 0.25, 0.5, 0.5, 0.75, 1):
            stripped_log = [
                strip_disclosure(token)
                if is_sealed(token) and rng.random() < strip_probability
                else token
                for token in log
            ]
            assert verify_log(stripped_log, KEY.public).problems == (), (seed, strip_probability)
            assert run_in_node(GET_LOG_PROBLEMS, [stripped_log, JWKS]) == [], (
                seed,
                strip_probability,
            )
    assert sealed_operations >= {"setCharacter", "correctCharacter", "revertEntry", "resolveHit"}


def iter_paths(value):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield str(key)
        if isinstance(child, dict | list):
            yield from (f"{key}.{path}" for path in iter_paths(child))


def test_arbitrary_claims_never_raise(run_in_node):
    """JavaScript does not replay the rules, so it may accept more than Python, but never less."""
    rng, logs = random.Random(0), [case["log"] for case in load_cases("logs-2")["cases"][:3]]
    logs_by_name = {case["name"]: case["log"] for case in load_cases("logs-3")["cases"]}
    logs += [logs_by_name["an evening with throws"], logs_by_name["sealed calls"]]
    failure_count = 0
    for _ in range(run_count := get_example_count(3000, quick=120)):
        log = rng.choice(logs)
        index = rng.randrange(len(log))
        paths = [path for path in iter_paths(decode_claims(log[index])) if path != "_sd"]
        change = {rng.choice(paths): rng.choice(ARBITRARY_VALUES)}
        forged = rewrite_log(log[: index + 3], {index: change})
        verify_receipt(forged[index], KEY.public)
        run_in_node("m.verifyReceipt(...a)", [forged[index], JWKS])
        python_problems, js_problems = (
            verify_log(forged, KEY.public).problems,
            run_in_node(GET_LOG_PROBLEMS, [forged, JWKS]),
        )
        failure_count += bool(js_problems)
        # Python tracks state from its own replay, so it tolerates a missing outcome field.
        assert python_problems or not js_problems or ... in change.values(), (
            index,
            change,
            js_problems,
        )
    assert failure_count > run_count / 3


@pytest.fixture(scope="module")
def long_log(server):
    """A log of hits on a hidden goblin, without request ids. Every second hit is revealed."""
    session = ForgerySession(server, seed="long").add_entry("set-character", GOBLIN)
    session.add_entry("resolve-hit", {"character": "goblin", "hits": 1}, **build_faces_argument(20))
    *log, hit, reveal = session.add_entry("reveal-entries", {"sequences": [2]}).export_log()
    log = strip_disclosures(log)
    while len(log) < 1500:
        revealed = {f"{section}.sequences": [len(log) + 1] for section in ("input", "outcome")}
        for token, changes in ((strip_disclosure(hit), {}), (hit, {}), (reveal, revealed)):
            chain_claims = {
                "session.sequence": len(log),
                "session.previous": compute_receipt_id(log[-1]),
            }
            log.append(edit_receipt(token, chain_claims | changes))
    return log


def measure_verifier_bytes():
    """Return the size of the objects reachable from the verifier.

    Total heap size is unsuitable because it varies with the interpreter's caches.
    """
    gc.collect()
    sizes, pending = {}, [instance for instance in gc.get_objects() if type(instance) is _LogAudit]
    while pending:
        if id(referent := pending.pop()) not in sizes and not isinstance(
            referent, type | Rulebook | Enum
        ):
            sizes[id(referent)] = sys.getsizeof(referent)
            pending += gc.get_referents(referent)
    return sum(sizes.values())


@pytest.mark.slow
def test_python_memory_is_bounded(long_log):
    byte_counts = []

    def iter_entries():
        for index, token in enumerate(long_log):
            if index in (450, 1500):
                byte_counts.append(measure_verifier_bytes())
            yield token

    assert verify_log(iter_entries(), KEY.public).problems == ()
    assert byte_counts[0] > 0
    assert byte_counts[1] - byte_counts[0] < 4 * 1050, byte_counts


@pytest.mark.slow
def test_js_memory_is_bounded(run_in_node, long_log):
    """Measure only objects reachable from the verifier: total heap size includes compiled code."""
    measure_script = """{
        const { getHeapSnapshot } = await import("node:v8");
        const { json } = await import("node:stream/consumers");
        async function bytesInLog() {
          const { snapshot: { meta }, nodes, edges, strings } = await json(getHeapSnapshot());
          const [width, kinds] = [meta.node_fields.length, meta.node_types[0]];
          const field = (at, name) => nodes[at + meta.node_fields.indexOf(name)];
          const [first, reached] = [new Map(), new Set()];
          for (let at = 0, edge = 0; at < nodes.length; at += width) {
            first.set(at, edge);
            edge += 3 * field(at, "edge_count");
            const isObject = kinds[field(at, "type")] === "object";
            if (isObject && strings[field(at, "name")] === "Log") reached.add(at);
          }
          let bytes = 0;
          for (const at of reached) {
            bytes += field(at, "self_size");
            for (let n = 0, edge = first.get(at); n < field(at, "edge_count"); n++, edge += 3) {
              const kind = kinds[field(edges[edge + 2], "type")];
              const isData = /^(object|array|.*string)$/.test(kind);
              const isProperty = meta.edge_types[0][edges[edge]] === "property";
              const isPrototype = isProperty && strings[edges[edge + 1]] === "__proto__";
              if (isData && !isPrototype) reached.add(edges[edge + 2]);
            }
          }
          return bytes;
        }
        const held = [];
        async function* entries() {
          for (const [number, token] of a.log.entries()) {
            if (number === 450 || number === 1500) held.push(await bytesInLog());
            yield token;
          }
        }
        return [(await m.verifyLog(entries(), a.keys)).problems, held];
    }"""
    problems, byte_counts = run_in_node(measure_script, {"log": long_log, "keys": JWKS})
    assert problems == []
    assert byte_counts[0] > 0
    assert byte_counts[1] - byte_counts[0] < 4 * 1050, byte_counts
