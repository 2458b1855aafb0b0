"""Random sessions, in which every response to every reader is searched for secrets."""

import json
import random
import re
from base64 import urlsafe_b64decode
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count

import pytest

from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.graphql_documents import SCHEMA, select_all_fields
from tests.helpers.participants import (
    AXE,
    HEROES,
    STATES,
    Party,
    get_sequence,
    lacks_disclosure,
    send_graphql,
    send_rest,
)
from tests.helpers.subscriptions import read_entries, subscribe_sse, subscribe_websocket

ENTRY = select_all_fields(SCHEMA.get_type("SessionEntry"))
SUBSCRIPTION = f"subscription ($id: ID!) {{ sessionEntries(id: $id) {ENTRY} }}"
PAGE_QUERY = f"query ($id: ID!) {{ session(id: $id) {{ entries(first: 1000) {ENTRY} }} }}"
MARKER_PATTERN = re.compile(r"mark-\d+-x|[0-9a-f]{64}")
"""Matches a unique label, reason or supply name, or a server seed."""
STATE_TEXT_PATTERN = re.compile(
    "is resting|is incapacitated|is already out|has no (?!effect)|restPoints|wounds"
)
ODDS = {
    "resolveHit": "hitOdds",
    "resolveAreaHit": "areaHitOdds",
    "resolveHealing": "healingOdds",
    "resolveScenario": "scenarioOdds",
    "resolveCast": "castOdds",
    "useSupply": "supplyOdds",
}


def iter_nested_values(value):
    """Yield `value` and everything nested in it, including within base64-encoded strings."""
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_nested_values(item)
    elif isinstance(value, str):
        for encoded in re.findall(r"[\w-]{40,}", value, re.ASCII):
            with suppress(ValueError):
                text = urlsafe_b64decode(encoded + "==").decode()
                yield from iter_nested_values(json.loads(text) if text[0] in "[{" else text)


def find_markers(value):
    """Return the marker strings, seeds and serialized states in `value`."""
    markers = set()
    for part in iter_nested_values(value):
        if isinstance(part, str):
            markers.update(MARKER_PATTERN.findall(part))
        elif isinstance(part, dict):
            markers.update(serialize_state(part[role]) for role in STATES if part.get(role))
    return markers


def serialize_state(state):
    """Serialize `state` without nulls, which inputs and receipts omit but responses include."""
    if isinstance(state, dict):
        state = {name: value for name, value in state.items() if value is not None}
    return json.dumps(state, sort_keys=True)


@dataclass
class ExpectedEntry:
    """An entry as the owner sees it, and who else may read it."""

    entry: dict
    sealed: bool
    unsealing_player: object
    characters: tuple
    revealed: bool = False

    def __post_init__(self):
        self.markers = find_markers(self.entry)
        visible = [character for character in self.entry["characters"] if not character["hidden"]]
        hidden = [character for character in self.entry["characters"] if character["hidden"]]
        claims = decode_unverified_claims(self.entry["receipt"]["token"])
        self.public = find_markers(visible)
        self.secrets = {claims["dice"].get("serverSeed")} | find_markers(hidden)
        self.secrets |= {marker for marker in self.markers if marker.startswith("mark")}

    def allows_reader(self, participant):
        return not self.sealed or self.revealed or participant is self.unsealing_player


class RandomSession:
    """A random session, with a model of who may read what that follows the manual, not the code."""

    def __init__(self, server, seed, stack):
        self.random, self.numbers, self.counts = random.Random(seed), count(), Counter()
        self.party, self.stack = Party(server, allowFaces=True), stack
        self.expected_entries, self.subscriptions, self.sent = [], {}, []
        self.monsters, self.hidden, self.heroes = [], set(), {}
        self.game_master = self.party.game_master
        self.add_subscription(self.game_master)
        self.add_subscription(self.party.viewer)
        self.record_entry()
        for name, hero in ("Fighter", "belorgt"), ("Wizard", "mira"):
            self.invite_player(name, hero)
        for _ in range(2):
            self.add_monster()

    def create_marker(self):
        return f"mark-{next(self.numbers)}-x"

    def add_subscription(self, participant):
        # The owner subscribes first, so a render cache that ignored permissions would leak.
        subscribe = subscribe_websocket if len(self.subscriptions) % 2 else subscribe_sse
        subscription = self.stack.enter_context(
            subscribe(self.party.server, participant.token, SUBSCRIPTION, id=self.party.id)
        )
        self.subscriptions[participant] = subscription
        self.assert_no_leak(participant, read_entries(subscription, len(self.expected_entries)))

    def record_entry(self, sealed=False, unsealing_player=None, characters=()):
        """Add the newest entry to the model, and check it in every subscription."""
        [entry] = self.party.server.post_ok(
            "session-entries",
            self.game_master.token,
            id=self.party.id,
            after=len(self.expected_entries) - 1,
        )
        self.expected_entries.append(ExpectedEntry(entry, sealed, unsealing_player, characters))
        self.counts["sealed"] += sealed
        for participant, subscription in self.subscriptions.items():
            self.assert_no_leak(participant, read_entries(subscription, 1))

    def assert_no_leak(self, participant, received):
        """Assert that `received` contains no secret that `participant` may not read."""
        if participant is self.game_master:
            return
        secrets, known = set(), set()
        for expected in self.expected_entries:
            secrets |= expected.secrets
            known |= expected.markers if expected.allows_reader(participant) else expected.public
        assert find_markers(received) & (secrets - known) == set(), participant.name
        for part in iter_nested_values(received):
            if isinstance(part, dict) and part.get("receipt"):
                self.check_entry(participant, part, self.expected_entries[get_sequence(part)])

    def check_entry(self, participant, actual, expected):
        is_readable = expected.allows_reader(participant)
        assert actual["sealed"] == lacks_disclosure(actual["receipt"]["token"]) == (not is_readable)
        assert actual["rolls"] == (expected.entry["rolls"] if is_readable else [])
        assert actual["summary"] == expected.entry["summary" if is_readable else "notice"]
        if not is_readable:
            assert (actual["outcome"] or {}).keys() <= {"notice", "__typename"}
            assert (actual["outcome"] or {}).get("__typename") in (None, "SealedOutcome")
            assert actual.get("operation") in (None, "sealed")
            assert not re.search(r"\d", re.sub(r"^Entry \d+", "", actual["summary"]))
        for character in actual["characters"]:
            assert not (character["hidden"] and any(character[role] for role in STATES))

    def invite_player(self, name, hero):
        player = self.party.invite(name, hero, targetsAnyone=True, faces=True)
        self.heroes[player] = hero
        self.record_entry()
        self.add_subscription(player)

    def replace_player(self):
        """Revoke a player, and invite another person under the same name."""
        player = self.random.choice([*self.heroes])
        self.game_master.perform("revokePlayer", {"name": player.name})
        assert ["errors" in message for message in self.subscriptions.pop(player)] == [True]
        self.record_entry()
        self.invite_player(player.name, self.heroes.pop(player))

    def add_monster(self, is_disabled=False):
        roll, name = self.random.randint, f"foe-{chr(ord('a') + len(self.monsters))}"
        steps = [{"die": "D20", "target": roll(2, 20)} for _ in range(roll(1, 4))]
        monster = {
            "id": name,
            "hidden": True,
            "combatant": {"customTrack": steps, "wounds": len(steps) * is_disabled},
            "caster": {"die": "D8", "maxDie": "D10", "minutesBanked": roll(1, 14)},
            "adventurer": {"energy": roll(1, 40), "restPoints": 7 * is_disabled},
            "pack": {"supplies": [{"name": self.create_marker(), "die": "D20"}]},
        }
        self.game_master.perform("setCharacter", monster)
        self.monsters.append(name)
        self.hidden.add(name)
        self.record_entry(sealed=True)

    def correct_monster(self):
        monster = self.random.choice(self.monsters)
        change = self.random.choice(
            [
                {"hidden": monster not in self.hidden},
                {"adventurer": {"mind": self.random.randint(1, 99)}},
            ]
        )
        self.game_master.perform(
            "correctCharacter", {"character": monster, "reason": self.create_marker(), **change}
        )
        if "hidden" in change:
            self.hidden ^= {monster}
        self.record_entry(sealed=monster in self.hidden)

    def choose_action(self, actor):
        """Return a random action for `actor`: its name, its input, and whose states it uses."""
        choose, monster = self.random.choice, self.random.choice(self.monsters)
        own_id = self.heroes.get(actor) or monster
        other_id = choose(
            [
                candidate
                for candidate in (*self.monsters, *self.monsters, "mira")
                if candidate != own_id
            ]
        )
        assistants = [{"character": other_id, "factors": AXE}]
        scenario = {"character": own_id, "kind": "COMBAT", "factors": AXE, "assistants": assistants}
        targets = [{"character": own_id}, {"character": other_id, "label": self.create_marker()}]
        name, action, characters = choose(
            [
                ("resolveHit", {"character": other_id, "by": own_id, "hits": 2}, [other_id]),
                ("resolveHit", {"character": other_id, "by": own_id, "wear": True}, [other_id]),
                ("resolveAreaHit", {"targets": targets, "by": own_id}, [own_id, other_id]),
                ("resolveHealing", {"character": other_id, "by": own_id}, [other_id]),
                ("resolveScenario", scenario, [own_id, other_id]),
                ("resolveCast", {"character": own_id, "cost": 1, "skill": {"die": "D8"}}, [own_id]),
                ("useSupply", {"character": monster, "supply": "rope"}, [monster]),
                ("restOvernight", {"character": own_id}, [own_id]),
                ("rollTrait", {"character": own_id, "die": "D8"}, []),
                ("rollDice", {"notation": "3d6"}, []),
            ]
        )
        return name, action | {"label": self.create_marker()}, tuple(characters)

    def play_random_action(self):
        actor = self.random.choice([self.game_master, *self.heroes, *self.heroes])
        self.send_action(actor, *self.choose_action(actor), secret=self.random.random() < 0.4)

    def probe_hidden_state(self):
        """Have a player send actions that a hidden character's state must cause to fail."""
        self.add_monster(is_disabled=True)
        (player, own_id), monster = self.random.choice([*self.heroes.items()]), self.monsters[-1]
        hit, assistants = (
            {"character": monster, "by": own_id},
            [{"character": monster, "factors": AXE}],
        )
        scenario = {"character": own_id, "kind": "COMBAT", "factors": AXE, "assistants": assistants}
        self.send_action(player, "resolveHit", hit, [monster])
        self.send_action(player, "resolveHealing", hit, [monster], dice={"faces": []})
        self.send_action(player, "resolveScenario", scenario, [own_id, monster])

    def send_action(self, actor, name, action, characters, secret=False, **options):
        hidden = bool(self.hidden & {*characters})
        is_hidden_actor = bool(self.hidden & {action.get("by"), action.get("character")})
        options |= {"secret": secret, "requestId": f"try-{next(self.numbers)}"}
        actor.client = self.random.choice([send_rest, send_graphql])
        response = actor.send(name, action, **options)
        if not response["errors"]:
            self.record_entry(
                secret or hidden or is_hidden_actor,
                actor if secret and not hidden else None,
                characters,
            )
            self.sent.append((actor, name, action, options))
            if self.expected_entries[-1].entry["operation"] == "refuseAction":
                assert not STATE_TEXT_PATTERN.search(response["summary"])
                self.counts["rejection"] += 1
            self.counts["a player's secret"] += (
                secret and not hidden and actor is not self.game_master
            )
        elif hidden and actor is not self.game_master:
            assert not STATE_TEXT_PATTERN.search(json.dumps(response["errors"]))
            assert not any(error["needs"] for error in response["errors"])
            self.counts["rejection"] += 1
        self.assert_no_leak(actor, response)
        if name in ODDS:
            reader = self.random.choice([self.party.viewer, *self.heroes])
            odds = reader.send(ODDS[name], action)
            if hidden:
                assert [error["code"] for error in odds.get("errors", ())] == ["FORBIDDEN"]
            self.assert_no_leak(reader, odds)

    def retry_request(self):
        if self.sent:
            actor, name, action, options = self.random.choice(self.sent)
            self.assert_no_leak(actor, actor.send(name, action, **options))

    def revert_entry(self):
        sequence = len(self.expected_entries) - self.random.randint(1, 3)
        if not self.game_master.send(
            "revertEntry", {"sequence": sequence, "reason": self.create_marker()}
        )["errors"]:
            expected = self.expected_entries[sequence]
            if expected.entry["operation"] == "correctCharacter":
                monster = expected.entry["characters"][0]["id"]
                if (
                    "hidden"
                    in decode_unverified_claims(expected.entry["receipt"]["token"])["input"]
                ):
                    self.hidden ^= {monster}
                self.record_entry(monster in self.hidden)
            else:
                self.record_entry(expected.sealed or bool(self.hidden & {*expected.characters}))

    def reveal_entries(self):
        last = len(self.expected_entries) - 1
        if self.random.random() < 0.8:
            sequences = self.random.sample(range(last + 1), 2)
            self.game_master.perform("revealEntries", {"sequences": sequences})
        else:
            sequences = range(self.random.randint(0, last // 2) + 1)
            self.game_master.perform("revealEntries", {"through": sequences[-1]})
        for sequence in sequences:
            self.expected_entries[sequence].revealed = True
        self.record_entry()

    def read_everything(self):
        server, session_id = self.party.server, self.party.id
        for participant in (self.party.viewer, *self.heroes):
            for participant.client in (send_rest, send_graphql):
                self.assert_no_leak(participant, participant.get_session())
            self.assert_no_leak(participant, participant.get_entries())
            self.assert_no_leak(
                participant,
                server.post_graphql(PAGE_QUERY, participant.token, id=session_id)["data"],
            )
            log = participant.export_log()
            assert [*map(lacks_disclosure, log)] == [
                not expected.allows_reader(participant) for expected in self.expected_entries
            ]
            self.assert_no_leak(participant, log)
            subscribe = self.random.choice([subscribe_websocket, subscribe_sse])
            with subscribe(server, participant.token, SUBSCRIPTION, id=session_id) as subscription:
                self.assert_no_leak(
                    participant, read_entries(subscription, len(self.expected_entries))
                )
        self.party.verify()

    def run_steps(self, steps):
        step_weights = {
            self.play_random_action: 20,
            self.retry_request: 3,
            self.revert_entry: 4,
            self.reveal_entries: 2,
            self.correct_monster: 2,
            self.probe_hidden_state: 0.5,
            self.replace_player: 0.5,
        }
        plan = self.random.choices([*step_weights], [*step_weights.values()], k=steps)
        plan += [
            self.probe_hidden_state,
            self.read_everything,
            self.replace_player,
            self.replace_player,
        ]
        # Each step has its own seed, so that one step's dice do not change the next.
        for step, seed in [(step, self.random.random()) for step in plan]:
            self.random.seed(seed)
            step()
        self.read_everything()


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 4))]
)
def test_nothing_leaks(store_server, seed):
    """The steps are seeded. The dice are not, since server seeds are among the secrets."""
    with ExitStack() as stack:
        session = RandomSession(store_server, seed, stack)
        session.run_steps(60 if seed else 30)
    assert session.counts["sealed"] > 10
    assert session.counts["rejection"] >= 3
    assert session.counts["a player's secret"]


def test_search_detects_every_secret_type(party):
    pack = {"supplies": [{"name": "mark-1-x", "die": "D6"}]}
    added = party.game_master.perform(
        "setCharacter", HEROES[1] | {"id": "spy", "hidden": True, "pack": pack}
    )
    seed = decode_unverified_claims(added["receipt"]["token"])["dice"]["serverSeed"]
    assert {"mark-1-x", seed, *find_markers(added["characters"])} <= find_markers(
        party.game_master.export_log()
    )
