"""Turns, notes, and a roll against a target."""

import pytest

from rollproof import RollInput, ScriptedDice, play, roll_odds, verify_receipt
from tests.helpers.servers import get_rest_error

ORDER = ["mira", "goblin", "belorgt"]


def get_turn(session):
    turn = session.get_state()["turn"]
    return turn and (turn["character"], turn["round"])


def test_turn_order_wraps_around(server, session, ada):
    assert session.perform("set-turns", {"order": ORDER})["summary"] == "Round 1: Mira is up."
    session.perform("end-turn", token=ada.token)
    assert get_rest_error(session.send("end-turn", token=ada.token)) == (403, "FORBIDDEN")
    assert "goblin is up" in session.send("end-turn", {"character": "mira"}).json()["detail"]
    session.perform("end-turn")
    last = session.perform("end-turn", {"character": "belorgt"})
    assert session.get_state()["turn"] == {"order": ORDER, "character": "mira", "round": 2}
    report = verify_receipt(last["receipt"]["token"], server.keys, names={"mira": "Mira"})
    assert report.summary == last["summary"] == "Round 2: Mira is up."
    session.perform("set-turns", {"order": []})
    assert (get_turn(session), get_rest_error(session.send("end-turn"))[1]) == (
        None,
        "INVALID_INPUT",
    )
    session.verify_log()


def test_removed_character_leaves_order(session):
    session.perform("set-turns", {"order": ORDER, "character": "belorgt", "round": 4})
    turns = []
    for character in ("belorgt", "goblin", "mira"):
        session.perform("remove-character", {"character": character})
        turns.append(get_turn(session))
    assert turns == [("mira", 5), ("mira", 5), None]
    session.verify_log()


@pytest.mark.parametrize(
    ("turns_input", "field"),
    [
        ({"order": ["mira", "nobody"]}, ["order", "1"]),
        ({"order": ["mira", "mira"]}, ["order", "1"]),
        ({"order": ["mira"], "character": "goblin"}, ["character"]),
    ],
)
def test_invalid_order_is_rejected(session, turns_input, field):
    assert session.send("set-turns", turns_input).json()["errors"][0]["field"] == ["input", *field]


def test_secret_note_can_be_revealed(server, session, ada):
    def get_summaries(token):
        return [
            entry["summary"]
            for entry in server.post_ok("session-entries", token, id=session.id)[-2:]
        ]

    session.perform("add-note", {"text": "I search the room."}, token=ada.token)
    note = session.perform("add-note", {"text": "The answer is a river."}, secret=True)
    assert get_summaries(ada.token) == [
        "Ada notes: I search the room.",
        "The game master makes a secret note.",
    ]
    session.verify_log()
    session.perform("reveal-entries", {"sequences": [note["receipt"]["sequence"]]})
    assert get_summaries(ada.token)[0] == "The game master notes: The answer is a river."
    session.verify_log()


@pytest.mark.parametrize(("face", "result_text"), [(12, "a failure"), (13, "a success")])
def test_total_at_target_succeeds(face, result_text):
    save = RollInput(notation="1d20+2", against=15)
    result = play(save, ScriptedDice([face]))
    assert result.outcome.success is (result_text == "a success")
    assert result.summary.endswith(f"= {face + 2} against 15, {result_text}.")
    assert roll_odds(save).success.fraction == "2/5"


def test_zero_round_needs_empty_order(session):
    assert (
        get_rest_error(session.send("set-turns", {"order": ["mira"], "round": 0}))[1]
        == "INVALID_INPUT"
    )
    assert session.perform("set-turns", {"order": [], "round": 0})["outcome"] == {"turn": None}
    session.verify_log()
