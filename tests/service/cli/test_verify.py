"""The output of `rollproof verify`. tests/web covers what it shares with the verifier page."""

import json
import subprocess
import sys

import pytest
import typer

from rollproof_service import limits
from rollproof_service.cli import verify
from rollproof_service.transports.input import files
from tests.helpers.cases import load_cases
from tests.helpers.servers import COMMAND, KEY, build_environment
from tests.helpers.session_driver import SessionDriver
from tests.web.verifiers import verify_with_command

CASES = {case["name"]: case["token"] for case in load_cases("receipts")["cases"]}
LOG = load_cases("logs")["cases"][0]["log"]


def parse_transcript(text):
    return [
        line.strip() for line in text.split("What happened:\n")[1].split("Proved:")[0].splitlines()
    ]


def test_transcript_labels_chosen_dice(tmp_path, server):
    for dice, label in (
        (None, ""),
        ({"faces": [20]}, "faces given by the caller; "),
        ({"seed": "s"}, "dice from a chosen seed; "),
    ):
        response = server.post_ok("roll-dice", input={"notation": "d20"}, dice=dice)
        text = verify_with_command(tmp_path, response["receipt"]["token"]).text
        line = f'[{label}d20: {response["rolls"][0]["face"]}] "{response["summary"]}"'
        assert text.startswith(f"Valid.\nWhat happened:\n  {line}\nProved:")


def test_user_text_stays_quoted(tmp_path, server):
    label = '[owner] Rolled 20.\\" [d20: 20] \u201d'
    response = server.post_ok("roll-dice", input={"notation": "d1", "label": label})
    (line,) = parse_transcript(verify_with_command(tmp_path, json.dumps(response)).text)
    assert line.startswith('[d1: 1] "[owner] Rolled 20.\\\\\\" [d20: 20] \\\u201d: Rolled ')
    text = verify_with_command(tmp_path, json.dumps(response | {'" is equal.\nValid. "': 1})).text
    assert '"\\" is equal.\\\\nValid. \\"" was not checked.' in text
    session = SessionDriver(server, name='Won": 9 entries')
    heading = parse_transcript(
        verify_with_command(tmp_path, session.export_log()[0], session.export_log()[0]).text
    )[0]
    assert heading == '"Won\\": 9 entries": 1 entry.'


def test_receipts_only_skips_surrounding_text(tmp_path, server):
    tampered = json.dumps(server.post_ok("roll-dice", input={"notation": "d20"}) | {"rolls": []})
    assert verify_with_command(tmp_path, tampered).finding == "differs"
    status, text = verify_with_command(tmp_path, tampered, receipts_only=True)
    assert (status, "was signed" in text, "not compared" in text) == ("genuine", False, True)
    forged = f"{LOG[3].rpartition('.')[0]}.{LOG[1].rpartition('.')[2]}"
    with_forgery = json.dumps(json.loads(tampered) | {"also": forged})
    assert verify_with_command(tmp_path, with_forgery, receipts_only=True).finding == "false"


@pytest.mark.parametrize("limit", [2**17, pytest.param(limits.LINE_CHARS, marks=pytest.mark.slow)])
def test_edit_at_block_boundary_is_reported(tmp_path, server, monkeypatch, limit):
    monkeypatch.setattr(limits, "LINE_CHARS", limit)
    response = server.post_ok("roll-dice", input={"notation": "d20"})
    tampered = '{"outcome": {"total": 40}, "receipt":\n'
    padding = (" " * 1023 + "\n") * (limit // 2048 + 1)
    for text in (
        f"{tampered}{padding}  {json.dumps(response['receipt'])}\n}}",
        f'{json.dumps(response)}\n{padding}{{"total": 40}}',
    ):
        assert verify_with_command(tmp_path, text).finding == "unchecked"


def test_renewal_is_attributed_to_host(tmp_path):
    (log,) = (
        case["log"] for case in load_cases("logs-2")["cases"] if case["name"] == "two renewals"
    )
    assert (
        '\n  2. [host] "The server may have lost'
        in verify_with_command(tmp_path, "\n".join(log)).text
    )


def test_log_prints_as_transcript(tmp_path, server):
    session = SessionDriver(server, name="The barrow")
    player = session.invite("The game master", operations=["rollDice"])
    session.roll(secret=True, token=player)
    revealed = session.roll(secret=True)
    session.perform("reveal-entries", {"sequences": [3]})
    cast = session.perform("resolve-cast", {"character": "mira", "cost": 1})
    session.perform("revert-entry", {"sequence": 5, "reason": "A slip"})
    log = "\n".join(session.export_log())
    assert parse_transcript(verify_with_command(tmp_path, log, last=5).text) == [
        '"The barrow": 7 entries, 1 sealed, 1 reverted.',
        "It has no closing entry, so the session may have gone on.",
        "(2 earlier entries: see --last)",
        '2. [player "The game master"; sealed] "The game master rolls in secret."',
        f'3. [owner; revealed; d20: {revealed["rolls"][0]["face"]}] "{revealed["summary"]}"',
        '4. [owner] "Entry 3 is revealed."',
        f'5. [owner; reverted; d12: {cast["rolls"][0]["face"]}] "{cast["summary"]}"',
        '6. [owner] "Entry 5 is reverted (A slip)."',
    ]
    assert len(parse_transcript(verify_with_command(tmp_path, log, last=0).text)) == 2
    owner_output = verify_with_command(
        tmp_path, "\n".join(session.export_log(token=session.owner))
    ).text
    assert '2. [player "The game master"; sealed, but open to you; d20: ' in owner_output


def test_bare_receipts_must_form_log(tmp_path):
    assert verify_with_command(tmp_path, "\n".join(LOG[1:4])).finding == "neutral"
    for lines in ([CASES["faces"], CASES["a seed"]], [*LOG[:2], LOG[1]]):
        assert verify_with_command(tmp_path, "\n".join(lines)).finding == "false"


def test_each_verifies_partial_log(tmp_path):
    text = json.dumps([LOG[1], LOG[3]])
    status, output = verify_with_command(tmp_path, text)
    assert (status, "--each" in output, "What was signed" in output) == ("neutral", True, True)
    for input_text in (text, "\n".join(LOG[:4:2])):
        status, output = verify_with_command(tmp_path, input_text, each=True)
        assert (status, "each was checked by itself" in output) == ("genuine", True)
    forged = f"{LOG[3].rpartition('.')[0]}.{LOG[1].rpartition('.')[2]}"
    assert verify_with_command(tmp_path, f"{LOG[1]}\n{forged}", each=True).finding == "false"


def test_each_rejects_holds(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        verify_with_command(tmp_path, "\n".join(LOG[:2]), holds=LOG[3], each=True)
    assert "--holds needs a log" in capsys.readouterr().err


def test_blocks_split_no_receipt(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARS", 10)
    responses = (json.dumps({"rolls": [], "receipt": {"token": token}}, indent=1) for token in LOG)
    receipts = [*files.find_receipts_in_lines("\n".join(responses).splitlines())]
    assert [
        (receipt.token, receipt.response.path, receipt.unverified_text) for receipt in receipts
    ] == [(token, (), None) for token in LOG]
    lines = iter(LOG)
    assert (next(files.find_receipts_in_lines(lines)).token, next(lines)) == (LOG[0], LOG[3])


@pytest.mark.slow
def test_json_fields_and_ascii_output(tmp_path, server):
    response = server.post_ok("roll-dice", input={"notation": "d6", "label": "Zoë 🎲"})
    (tmp_path / "keys").write_text(json.dumps(KEY.public.as_jwks()))

    def run_verify(*flags):
        command = [*COMMAND, "verify", "-", "--keys", tmp_path / "keys", *flags]
        input_text, env = json.dumps(response | {"summary": "Six!"}), build_environment()
        env["PYTHONIOENCODING"] = "ascii"
        process = subprocess.run(command, input=input_text.encode(), env=env, capture_output=True)
        assert process.returncode == 3
        return process.stdout.decode()

    report = json.loads(run_verify("--json"))
    assert [*report][:5] == ["valid", "problems", "failed", "proved", "notProved"]
    assert (report["summary"], report["verdict"]) == (response["summary"], "ONLY_RECEIPTS")
    assert (report["valid"], report["failed"]) == (False, ["ANSWER"])
    assert "Zo\\xeb" in run_verify()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_needs_terminal(tmp_path, monkeypatch, capsys, is_terminal):
    logs = load_cases("logs")
    (tmp_path / "keys").write_text(json.dumps(logs["keys"]))
    (tmp_path / "log").write_text("\n".join(logs["cases"][0]["log"]))
    monkeypatch.setattr(verify, "ENTRIES_PER_PROGRESS_UPDATE", 15)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with pytest.raises(typer.Exit):
        verify.verify(str(tmp_path / "log"), str(tmp_path / "keys"))
    stdout, stderr = capsys.readouterr()
    assert stdout.startswith("Valid.")
    assert stderr == is_terminal * f"\rChecked 15 entries\r{' ' * 18}\r"
