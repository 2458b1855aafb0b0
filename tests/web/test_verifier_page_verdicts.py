"""The text of the verifier page's verdicts on receipts and logs."""

import json

import pytest

from rollproof import verify_receipt
from tests.helpers.cases import load_cases
from tests.helpers.format_1_vectors import resign_receipt
from tests.helpers.servers import KEY, OTHER_KEY
from tests.helpers.session_driver import SessionDriver
from tests.web.verifiers import UNPROVED_ROLLS_HEADLINE

pytestmark = pytest.mark.slow
RECEIPTS, LOGS = load_cases("receipts")["cases"], load_cases("logs")["cases"]
SEALED_RECEIPTS, MULTIPLAYER_LOGS = load_cases("receipts-2")["cases"], load_cases("logs-2")["cases"]


def get_failure_cause(token):
    return verify_receipt(token, KEY.public).codes[0].cause


def test_server_replay_detects_rule_violations(render_verdict):
    for case in RECEIPTS + SEALED_RECEIPTS + LOGS:
        if case["needsRules"]:
            output = render_verdict(case.get("token") or "\n".join(case["log"])).text()
            is_unknown_version = (
                "token" in case and get_failure_cause(case["token"]) == "UNKNOWN_VERSION"
            )
            assert ("cannot be checked" if is_unknown_version else "does not check out") in output
            assert case["fails"].lower().replace("_", " ") + ":" in output


def test_undisclosed_receipt_is_partly_checked(render_verdict):
    disclosed, undisclosed = (render_verdict(case["token"]) for case in SEALED_RECEIPTS[:2])
    assert undisclosed("h2") == ["This receipt is only partly checked"]
    assert undisclosed(".story") == ["The game master rolls in secret."]
    assert "The notice, sender and time are the host's word." in undisclosed.text()
    assert len(undisclosed(".good li")) == 1
    assert disclosed("h2") == ["This receipt checks out"]
    assert disclosed(".mark") == ["Sealed, but open to you"]


def test_sealed_log_is_partly_checked(render_verdict):
    revealed, undisclosed = (case["log"] for case in MULTIPLAYER_LOGS[:2])
    verdict = render_verdict("\n".join(undisclosed))
    assert verdict("h2") == ["This log is only partly checked"]
    assert "9 sealed entries" in verdict.text(".open")
    assert "9 entries are sealed, and this copy stays" in verdict.text("header")
    assert "Each open action's outcome" in verdict.text(".told")
    assert render_verdict("\n".join(revealed), holds=undisclosed[3])("h2") == [
        UNPROVED_ROLLS_HEADLINE
    ]


@pytest.mark.parametrize(
    ("dice", "expected_reason"),
    [({"faces": [20]}, "gave the faces"), ({"seed": "s"}, "chose the dice's seed")],
)
def test_supplied_dice_show_warning(render_verdict, server, dice, expected_reason):
    verdict = render_verdict(
        server.post_ok("roll-dice", input={"notation": "d20"}, dice=dice)["receipt"]["token"]
    )
    assert "is no proof of a fair roll" in verdict.text("h2")
    assert expected_reason in verdict.text("header.warn")


def test_custom_keys_replace_server_keys(render_verdict):
    token, keys = RECEIPTS[0]["token"], json.dumps(OTHER_KEY.public.as_jwks())
    assert "not signed with your keys" in render_verdict(token, keys=keys).text()
    verdict = render_verdict(resign_receipt(token, ["v"], 1, OTHER_KEY), keys=keys)
    assert verdict("h2") == ["This receipt is only partly checked"]
    assert "they were not replayed" in verdict.text(".open")
    assert "Your keys cannot be read" in render_verdict(token, keys="{}").text()


def test_transcript_marks_status_and_sender(render_verdict, server):
    session = SessionDriver(server)
    player = session.invite("Game master", operations=["rollDice"])
    session.roll(secret=True, token=player)
    session.roll(secret=True)
    session.perform("reveal-entries", {"sequences": [3]})
    session.perform("resolve-cast", {"character": "mira", "cost": 1})
    session.perform("revert-entry", {"sequence": 5, "reason": "A slip"})
    verdict = render_verdict("\n".join(session.export_log(token=session.viewer)))
    assert verdict(".mark") == ["Sealed", "Revealed", "Reverted by entry 6"]
    assert verdict("li:has(.mark) .number") == ["2", "3", "5"]
    assert verdict("li:has(.mark) .sender") == ["Player Game master", "Game master", "Game master"]
    assert verdict(".sender q") == ["Game master"]
    assert len(verdict(".sender.owner")) == 6
    assert (
        render_verdict("\n".join(session.export_log(token=player)))(".mark")[0]
        == "Sealed, but open to you"
    )


def test_partial_log_shows_warning(render_verdict, server):
    session = SessionDriver(server)
    first, _, third = (session.roll()["receipt"]["token"] for _ in range(3))
    header = render_verdict(f"{first}\n{third}").text('header[class="notice warn"]')
    assert "others may have been left out" in header
