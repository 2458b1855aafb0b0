"""The page and the command accept a saved response only if every field matches its receipt."""

import json
from copy import deepcopy

import pytest

from rollproof.receipts.sealing import strip_disclosure
from tests.compatibility import conftest as release_fixtures
from tests.helpers.graphql_documents import build_document
from tests.helpers.session_driver import EVERY_ACTION, FORMAT_1_ACTIONS, OGRE, SessionDriver
from tests.helpers.signing_device import D20, SigningDevice
from tests.web import verifiers as verifiers

pytestmark, verify_text = verifiers.with_both_verifiers, verifiers.verify_text
released, released_server = release_fixtures.released, release_fixtures.released_server

ROLL = {"input": {"notation": "2d20+1", "label": "The {long,} 👩\u200d🚀 &amp; jump"}}
ROLL |= {"dice": {"faces": [3, 7]}}
ROLL_FIELD = 'rollDice(input: {notation: "2d20+1"}, dice: {faces: [3, 7]})'
MATCHES_RECEIPT = "is what was signed"
UNCHECKED_TEXT = ("unchecked", None)


def dump_with_edit(document, path, value):
    """Return `document` as JSON, with the field at the dotted `path` set to `value`."""
    document = parent = deepcopy(document)
    *keys, last_key = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in keys:
        parent = parent[key]
    parent[last_key] = value
    return json.dumps(document, indent=2)


@pytest.fixture(scope="module")
def roll_response(server):
    return server.post_ok("roll-dice", **ROLL)


@pytest.fixture(scope="module")
def played_session(server):
    session = SessionDriver(server)
    session.play_every_operation()
    session.roll(secret=True)
    return session


def test_unmodified_response_is_valid(verify_text, roll_response):
    for text in (
        json.dumps(roll_response, ensure_ascii=False),
        json.dumps([roll_response], indent=2).replace("\n", "\r\n"),
        f"```json\n{json.dumps(roll_response)}\n```",
        f"{json.dumps(roll_response)}\n\ufeff{json.dumps(roll_response)}\n\x1a",
        json.dumps(roll_response["receipt"]),
    ):
        finding, output = verify_text(text)
        assert (finding, MATCHES_RECEIPT in output) == ("genuine", True), output


@pytest.mark.parametrize("secret", [False, True])
def test_call_and_throw_responses_verify(verify_text, server, secret):
    session = SessionDriver(server)
    ada = SigningDevice.create_player(session)
    call_response = session.perform("roll-dice", D20, call={"thrower": "Ada"}, secret=secret)
    throw_arguments = ada.build_throw_arguments(call_response["call"]) | {
        "session": {"id": session.id}
    }
    fields = "__typename operation summary rolls { face } call { id } receipt { token }"
    query = build_document("throwDice").rpartition(") {")[0] + f") {{ {fields} }} }}"
    throw_response = server.post_graphql(query, ada.token, **throw_arguments)
    entries = server.post_ok("session-entries", session.viewer, id=session.id)
    for saved in (call_response, throw_response, ada.throw(call_response["call"]), entries):
        finding, output = verify_text(json.dumps(saved))
        assert (finding, MATCHES_RECEIPT in output) == ("genuine", True), output
    assert verify_text(dump_with_edit(call_response, "call.thrower", "Ben")).finding_and_field == (
        "differs",
        "call.thrower",
    )


def test_edited_field_is_reported(verify_text, roll_response):
    for path, value in {
        "outcome.total": 40,
        "outcome.terms.0.dice.0.kept": 1,
        "outcome": None,
        "rolls.0.face": 20,
        "rolls.0.purpose": "UNKNOWN",
        "rolls.1.sides": "20",
        "rolls": roll_response["rolls"][:1],
        "summary": "A natural 20!",
        "notice": "A natural 20!",
        "sealed": True,
        "errors": [{"message": "A natural 20!"}],
        "characters": [{"name": "A natural 20!"}],
        "receipt.id": "0" * 64,
        "receipt.sequence": 4,
    }.items():
        verdict = verify_text(dump_with_edit(roll_response, path, value))
        assert verdict.finding_and_field == ("differs", path), verdict.text
        assert verdict.text.index("d20: 3") < verdict.text.index(f'"{path}"')
        assert not any(phrase in verdict.text for phrase in (MATCHES_RECEIPT, "natural 20"))
    spaced_summary = roll_response["summary"].replace("11", "1 1")
    assert verify_text(
        dump_with_edit(roll_response, "summary", spaced_summary)
    ).finding_and_field == ("differs", "summary")


def test_unknown_field_is_unchecked(verify_text, roll_response):
    for path in ("critical", "outcome.critical", "rolls.0.real", "receipt.face", "sequence"):
        for value in (20, None):
            assert verify_text(dump_with_edit(roll_response, path, value)).finding_and_field == (
                "unchecked",
                path,
            )
    for document, path in (
        ({"total": 40, "answer": roll_response}, "total"),
        ({"A natural 20": roll_response}, "A natural 20"),
        ({"data": [{"natural20": roll_response}]}, "data.0.natural20"),
        ([roll_response, {"summary": "A natural 20!"}], "1.summary"),
        ([roll_response, 20], "1"),
        ([f"A natural 20! {roll_response['receipt']['token']}"], "0"),
        ({"token": roll_response["receipt"]["token"], "rolls": [{"face": 20}]}, "rolls"),
    ):
        assert verify_text(json.dumps(document)).finding_and_field == ("unchecked", path)
    lines = f'{json.dumps(roll_response)}\n{{"summary": "A natural 20!"}}'
    assert verify_text(lines).finding_and_field == ("unchecked", "summary")


def test_mismatch_precedes_unchecked_field(verify_text, roll_response):
    text = dump_with_edit({"channel": 7} | roll_response, "rolls.1.face", 20)
    assert verify_text(text).finding_and_field == ("differs", "rolls.1.face")


def test_misplaced_receipt_leaves_fields_unchecked(verify_text, roll_response):
    receipt = roll_response["receipt"]
    for misplaced_receipt in (
        [receipt],
        receipt["token"],
        {"token": [receipt["token"]]},
        {"proof": receipt},
    ):
        tampered = json.loads(dump_with_edit(roll_response, "outcome.total", 40)) | {
            "receipt": misplaced_receipt
        }
        assert verify_text(json.dumps(tampered)).finding_and_field == ("unchecked", "outcome")


def test_ambiguous_json_is_unchecked(verify_text, roll_response):
    tampered = dump_with_edit(roll_response, "rolls.0.face", 20)
    for index, text in enumerate(
        [
            '{"outcome": {"total": 40}, ' + json.dumps(roll_response)[1:],
            json.dumps(roll_response).replace('"face": 3', '"face": 20, "f\\u0061ce": 3'),
            json.dumps(roll_response).replace('"face": 3', '"face": 300e-2'),
            tampered[:-3],
            tampered.replace('"', "'"),
            tampered.replace("\n}", ",\n}"),
            f"Look:\n```json\n{json.dumps(roll_response)}\n```\nA natural 20!",
            "\n".join(f"> {line}" for line in tampered.splitlines()),
            f"{json.dumps(roll_response)} A natural 20!",
            f'{json.dumps(roll_response)} "A natural 20!"',
            f"face: 20\ntoken: {roll_response['receipt']['token']}",
        ]
    ):
        assert verify_text(text).finding_and_field == UNCHECKED_TEXT, index


def test_encoding_damage_is_not_forgery(verify_text, roll_response):
    for text in (
        json.dumps(roll_response, ensure_ascii=False).encode().decode("latin-1"),
        dump_with_edit(roll_response, "outcome.terms", ["@{notation=2d20; dice=System.Object[]}"]),
    ):
        finding, output = verify_text(text)
        assert (finding, "honest files" in output) == ("differs", True)
        assert not any(accusation in output for accusation in ("was edited", "forged", "Not valid"))


def test_graphql_selection_is_compared(verify_text, server):
    selection = """__typename summary errors { code } rolls { __typename face }
      outcome { __typename total terms { __typename dice { total } } }
      receipt { __typename id token sequence }"""
    response = server.post_graphql(f"mutation {{ {ROLL_FIELD} {{ {selection} }} }}")
    assert verify_text(json.dumps(response)).finding == "genuine"
    for field, value in {"rolls.1.face": 20, "outcome.__typename": "CriticalHit"}.items():
        path = f"data.rollDice.{field}"
        assert verify_text(dump_with_edit(response, path, value)).finding_and_field == (
            "differs",
            path,
        )


def test_aliased_fields_are_not_inferred(verify_text, server):
    def post_roll(alias, selection):
        return server.post_graphql(f"mutation {{ {alias} {ROLL_FIELD} {{ {selection} }} }}")

    response = post_roll("attack:", "dice: rolls { rolled: face } receipt { token }")
    for text in (json.dumps(response), dump_with_edit(response, "data.attack.dice.0.rolled", 20)):
        verdict = verify_text(text)
        assert (verdict.finding_and_field, MATCHES_RECEIPT in verdict.text) == (
            ("unchecked", "data.attack"),
            False,
        )
    for selection, expected in {
        "rolls { rolled: face } receipt { token }": ("unchecked", "rolls.0.rolled"),
        "rolls { face: sides } receipt { token }": ("differs", "rolls.0.face"),
        "line: summary receipt { token }": ("unchecked", "line"),
    }.items():
        actual = verify_text(json.dumps(post_roll("", selection))).finding_and_field
        assert actual == (expected[0], f"data.rollDice.{expected[1]}")


def play_session(server, actions):
    """Play `actions` in a new session and close it. Return the session and the responses."""
    session = SessionDriver(server)
    responses = [session.perform(*action) for action in actions]
    return session, [
        *responses,
        session.perform("set-character", {"id": "goblin", "name": "Snag", "caster": {"die": "D6"}}),
        session.perform("remove-character", {"character": "mira"}),
        session.perform("close-session"),
    ]


def test_session_responses_verify_with_log(verify_text, server):
    session, responses = play_session(server, EVERY_ACTION)
    lines = "\n".join(map(json.dumps, responses))
    for arguments in (
        ("\n".join(session.export_log()), lines),
        (f"[{json.dumps(session.export_log()[0])}]\n{lines}",),
    ):
        finding, text = verify_text(*arguments)
        assert (finding, MATCHES_RECEIPT in text) == ("genuine", True), text
    # Without the log, names are unchecked, but no field of an unmodified response differs.
    for response in responses:
        assert verify_text(json.dumps(response)).finding in ("genuine", "unchecked"), response


@pytest.mark.slow
def test_released_responses_verify(verify_text, released_server):
    session, responses = play_session(released_server, FORMAT_1_ACTIONS)
    for arguments in (
        ("\n".join(session.export_log()), "\n".join(map(json.dumps, responses))),
        (json.dumps(released_server.post_ok("roll-dice", **ROLL)),),
    ):
        finding, text = verify_text(*arguments)
        assert finding == "genuine", text


def test_character_name_requires_log(verify_text, server):
    session = SessionDriver(
        server, characters=[{"id": "pc-1", "name": "Mira", "caster": {"die": "D8"}}]
    )
    response = session.perform("resolve-cast", {"character": "pc-1", "cost": 1})
    tampered = response["summary"].replace("Mira", "Mira rolls 8 and wins. The goblin")
    for text in (json.dumps(response), dump_with_edit(response, "summary", tampered)):
        verdict = verify_text(text)
        assert (verdict.finding_and_field, "check the log" in verdict.text) == (
            ("unchecked", "summary"),
            True,
        )
        assert "wins" not in verdict.text
    log = "\n".join(session.export_log())
    assert verify_text(log, json.dumps(response)).finding == "genuine"
    for path, value in {"summary": tampered, "characters.0.name": "Mira the victor"}.items():
        assert verify_text(log, dump_with_edit(response, path, value)).finding_and_field == (
            "differs",
            path,
        )
    assert (
        verify_text(log, f"A natural 20! {response['receipt']['token']}").finding_and_field
        == UNCHECKED_TEXT
    )


def test_edited_characters_differ(verify_text, server):
    session = SessionDriver(server)
    correction = {"character": "mira", "reason": "A potion", "caster": {"die": "D8"}}
    cast = session.perform("resolve-cast", {"character": "mira", "cost": 1})
    corrected = session.perform("correct-character", correction)
    secret = session.perform("resolve-cast", {"character": "mira", "cost": 1}, secret=True)
    (sealed,) = server.post_ok("session-entries", session.viewer, id=session.id, after=2)
    for response, token in (
        (cast, None),
        (corrected, None),
        (secret, session.owner),
        (sealed, None),
    ):
        log = "\n".join(session.export_log(token=token))
        assert verify_text(log, json.dumps(response)).finding == "genuine"
        for character, path in (
            ({"id": "mira", "caster": {"die": "D20"}}, "characters.0.caster.die"),
            ({"caster": {"die": "D20"}}, "characters.0.caster.die"),
            ({"id": "Mira", "caster": {"die": "D20"}}, "characters.0.id"),
            ({"id": "mira", "caster": None}, "characters.0.caster"),
        ):
            tampered = dump_with_edit(response, "characters", [character])
            assert (
                verify_text(tampered).finding_and_field
                == verify_text(log, tampered).finding_and_field
                == ("differs", path)
            )


def test_sealed_outcome_is_unchecked(verify_text, server):
    session = SessionDriver(server)
    session.perform("set-character", OGRE)
    player = session.invite("One", ["belorgt"], ["resolveHit"], targetsAnyone=True)
    sealed = session.perform("resolve-hit", {"character": "ogre", "by": "belorgt"}, token=player)
    assert verify_text(json.dumps(sealed)).finding == "genuine"
    assert verify_text(dump_with_edit(sealed, "outcome", {"out": True})).finding_and_field == (
        "unchecked",
        "outcome.out",
    )
    assert verify_text(dump_with_edit(sealed, "summary", "The ogre falls.")).finding_and_field == (
        "unchecked",
        "summary",
    )
    secret = session.roll(secret=True)
    text = dump_with_edit(secret, "receipt.token", strip_disclosure(secret["receipt"]["token"]))
    assert verify_text(text).finding == "differs"
    session.perform("close-session", {"reveal": True})
    assert verify_text("\n".join(session.export_log()), json.dumps(sealed)).finding == "genuine"


def test_rest_entry_page_is_compared(verify_text, server, played_session):
    for token in (played_session.owner, played_session.viewer):
        page = server.post_ok("session-entries", token, id=played_session.id)
        finding, text = verify_text(json.dumps(page))
        assert (finding, "it has no gap" in text) == ("genuine", True), text
    for path, value in {
        "1.summary": "Mira wins.",
        "2.actor": "Mira",
        "3.rolls": [],
        "4.at": "2020-01-01T00:00:00Z",
        "5.requestId": "another",
        "6.operation": "rollDice",
    }.items():
        assert verify_text(dump_with_edit(page, path, value)).finding_and_field == ("differs", path)
    invented = [*page[:3], {"sequence": 3, "summary": "Mira wins."}, *page[3:]]
    assert verify_text(json.dumps(invented)).finding_and_field == ("unchecked", "3.sequence")
    assert verify_text(json.dumps([*page[:3], *page[2:]])).finding == "false"


def test_graphql_entry_page_is_compared(verify_text, server, played_session):
    query = """query ($id: ID!) { session(id: $id) { entries {
      __typename sequence actor at notice summary receipt { token }
      characters { __typename id name caster { __typename die } }
      outcome {
        __typename
        ... on OpeningOutcome { characters { __typename id hidden } }
        ... on CastOutcome { costPaid caster { __typename die } }
        ... on RollOutcome { total }
        ... on SealedOutcome { notice }
      }
    } } }"""
    response = server.post_graphql(query, played_session.viewer, id=played_session.id)
    finding, text = verify_text(json.dumps(response))
    assert finding == "genuine", text
    path = "data.session.entries.1.outcome.costPaid"
    assert verify_text(dump_with_edit(response, path, 77)).finding_and_field == ("differs", path)
    assert verify_text(dump_with_edit(response, "data.session.name", "Won")).finding == "unchecked"
