"""Fuzz targets that assert the parsers' invariants for any bytes.

Hypothesis runs these in CI. For a long run with coverage guidance:

    uv run --with atheris python -m tests.e2e.fuzz.parsers notation -max_total_time=300

The other targets are dialects, damage, attacks, hit_dice, class_table, sheet, receipt, pasted_text
and body.
"""

import json
import re
import sys
import tempfile
import textwrap
from contextlib import nullcontext, suppress
from pathlib import Path
from unicodedata import normalize

instrumented = nullcontext()
if __name__ == "__main__":
    import atheris

    instrumented = atheris.instrument_imports(include=["rollproof", "rollproof_service"])

with instrumented:
    import orjson
    from nacl.signing import SigningKey

    from rollproof import (
        ClassTableInput,
        HitInput,
        Refusal,
        RollInput,
        SeededDice,
        Sheet,
        class_table,
        play,
        roll_formula,
        roll_odds,
        validate,
        verify_log,
        verify_receipt,
    )
    from rollproof.core.limits import DICE, TEXT_LENGTH
    from rollproof.core.models import PLAIN_TEXT
    from rollproof.dice.legacy_notation import exceeds_legacy_notation
    from rollproof.dice.probability.roll_odds import estimate_odds_cost
    from rollproof.games.usage_dice.class_table import format_rows_as_csv
    from rollproof.receipts.claims import decode_unverified_claims
    from rollproof.receipts.signing import decode_base64url, encode_base64url
    from rollproof_service.cli.verifier import Verifier
    from rollproof_service.text_decoding import decode_text
    from rollproof_service.transports.input.coercion import validate_leniently
    from rollproof_service.transports.input.files import (
        find_receipts_in_lines,
        split_request_bodies,
    )
    from rollproof_service.transports.input.json_parser import parse_json
    from tests.e2e.fuzz import stat_blocks
    from tests.helpers.cases import load_cases
    from tests.helpers.endpoints import ENDPOINTS
    from tests.helpers.servers import KEY

LOG = load_cases("logs")["cases"][0]["log"]
_token, _claims = next((t, c) for t in LOG if (c := decode_unverified_claims(t))["rolls"])
SAVED_RESPONSE = {
    "outcome": _claims["outcome"],
    "rolls": _claims["rolls"],
    "receipt": {"token": _token},
}
HEADER = LOG[0].partition(".")[0].encode()
MODELS = [endpoint.arguments for endpoint in ENDPOINTS.values()]
SIGNER = SigningKey(bytes(range(32)))
VARIABLES = [{"name": name, "value": n} for name, n in {"a": 3, "b": -2, "c.d-e": 0}.items()]
MAX_CHECKED_ODDS_COST = 3_000


def check_rejection(rejection):
    """Assert that the errors of `rejection` are printable and serializable."""
    assert all(error.message.isprintable() for error in rejection.errors)
    orjson.dumps([error.as_output() for error in rejection.errors])


def fuzz_notation(data, dialect=None):
    """Check that `data` is rejected cleanly, or rolls the same as its canonical notation."""
    text = data.decode(errors="replace")
    is_legacy = not (dialect or exceeds_legacy_notation(text))
    try:
        roll = validate(RollInput, {"notation": text, "variables": VARIABLES, "dialect": dialect})
    except Refusal as rejection:
        assert not is_legacy or len(text) > TEXT_LENGTH
        return check_rejection(rejection)
    try:
        result = play(roll, dice := SeededDice("s"))
    except Refusal as rejection:
        assert roll.formula.ambiguity or roll.formula.count_ambiguity
        assert not dice.rolls
        return check_rejection(rejection)
    outcome = result.outcome
    assert re.match(PLAIN_TEXT, result.summary)
    assert outcome.total == sum(term.sign * term.total for term in outcome.terms)
    assert all(abs(part.total) < 2**31 for part in (outcome, *outcome.terms))
    faces = [face for term in outcome.terms for die in term.dice for face in die.faces]
    assert faces == [die.face for die in result.rolls]
    assert len(faces) <= DICE
    if estimate_odds_cost(roll) < MAX_CHECKED_ODDS_COST:
        with suppress(Refusal):
            assert outcome.total in [row.total for row in roll_odds(roll).totals]
    try:
        canonical = validate(RollInput, {"notation": outcome.notation})
    except Refusal as rejection:
        # The canonical notation may exceed the length or depth limit.
        assert rejection.code == "LIMIT_EXCEEDED"
    else:
        # With a variable or a dialect, notation that is otherwise ambiguous is allowed.
        is_ambiguous = canonical.formula.ambiguity or canonical.formula.count_ambiguity
        assert not is_ambiguous or dialect or "@" in normalize("NFKC", text)
        assert roll_formula(canonical.formula, SeededDice("s")) == outcome.replace(label=None)
    return None


def fuzz_dialects(data):
    """Run `fuzz_notation` in the dialect that the first byte of `data` selects."""
    fuzz_notation(data[1:], ("FOUNDRY", "ROLL20", "AVRAE")[sum(data[:1]) % 3])


def fuzz_class_table(data):
    """Check that an accepted class table survives a round trip through CSV."""
    try:
        rows = class_table(validate(ClassTableInput, {"csv": data.decode(errors="replace")}))
    except Refusal as rejection:
        return check_rejection(rejection)
    assert class_table(ClassTableInput(csv=format_rows_as_csv(rows))) == rows
    return None


def fuzz_sheet(data):
    """Check that an accepted sheet survives a round trip and has unique names."""
    try:
        sheet = validate(Sheet, parse_json(decode_text(data)))
    except Refusal as rejection:
        return check_rejection(rejection)
    assert validate(Sheet, sheet.as_input()) == sheet
    assert len(sheet.as_dict()) == len(sheet.values)
    return None


def fuzz_damage(data):
    """Check that accepted damage causes 1 to 1,000 saves."""
    hit = {
        "combatant": {"characterClass": "THIEF", "level": 1},
        "damage": data.decode(errors="replace"),
    }
    try:
        assert 1 <= validate(HitInput, hit).saves <= 1000
    except Refusal as rejection:
        check_rejection(rejection)


def fuzz_receipt(data):
    """Verify `data` as receipt text, and as a payload with a valid signature."""
    text = data.decode(errors="replace")
    for token in (match.token for match in find_receipts_in_lines(text.splitlines())):
        assert token in LOG or not verify_receipt(token, KEY.public).valid
    message = HEADER + b"." + encode_base64url(data)
    signed = (message + b"." + encode_base64url(SIGNER.sign(message).signature)).decode()
    for report in (verify_receipt(signed, KEY.public), verify_log([LOG[0], signed], KEY.public)):
        assert all(problem.isprintable() for problem in report.problems)


def fuzz_pasted_text(data):
    """Check that `rollproof verify` accepts only authentic receipts and dice in `data`."""
    text = data.decode(errors="replace")
    report = Verifier(
        KEY.public, {}, [], max_transcript_entries=5, verify_individually=False
    ).verify_receipts(find_receipts_in_lines(text.splitlines()))
    if not report.verification.valid:
        return
    assert {match.token for match in find_receipts_in_lines(text.splitlines())} <= set(LOG)
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        saved = json.loads(text)
        if saved["receipt"]["token"] == SAVED_RESPONSE["receipt"]["token"]:
            assert saved["rolls"][0]["face"] == SAVED_RESPONSE["rolls"][0]["face"]


def fuzz_body(data):
    """Parse `data` as a request body for the endpoint that its first byte selects."""
    model, accepted = MODELS[sum(data[:1]) % len(MODELS)], []
    try:
        for text in split_request_bodies(decode_text(data[1:])).values():
            accepted.append(validate_leniently(model, parse_json(text)))
    except Refusal as rejection:
        check_rejection(rejection)
    for arguments in accepted:
        assert validate(model, arguments.as_input()) == arguments


def _iter_sample_bodies():
    names = [endpoint.slug for endpoint in ENDPOINTS.values()]
    for case in load_cases("inputs"):
        yield bytes([names.index(case["route"])]) + case["body"].encode()
    for case in load_cases("rules"):
        arguments = {"input": case["input"], "dice": {"faces": case["faces"]}}
        yield bytes([[*ENDPOINTS].index(case["operation"])]) + json.dumps(arguments).encode()


SAMPLES = {
    fuzz_notation: [
        b"4d6!kh3 + d% - 2",
        "２ｄ６ – 1".encode(),
        b"1000d2!kl1",
        b"(@a+1)d6ro<=2dl1[cold] + -@b # Words",
        b"{1d8x,2W6xokh2,4dF}kh2*@b",
        b"max(floor(3d6rr1/(1d4+@c.d-e)),2d4mi2)",
    ],
    fuzz_dialects: [
        b"\x006d10x>9cs>=8df=1 + 2d20kh[fire] + floor(3d6r<2/2)",
        b"\x01{4d6!>5,3d8ro<2}kh1 + 5d10>7f1 + 2d6d1",
        b"\x024d6ro<3mi2kh3 + (1d8e8, 2)kh1 // 2",
    ],
    fuzz_class_table: [
        b"Class,Level,Step 1,Step 2\nFighter,1,d6 4+\nFighter,2,d8 5+,d4 3+",
        b'Level;Class;Track;Notes\r\n1,0;"Wood Elf";1d12 (7+);x\r\n',
        b"Class,Level,Step 1\n+1 Elf,1,d6 4+",
    ],
    fuzz_sheet: [b'{"hp": 9, "a": {"b": -1}}', b'{"values": [{"name": "hp", "value": 9}]}'],
    fuzz_damage: [b"2-12", b"4-14", b"2d6+1d4-3"],
    fuzz_receipt: [LOG[1].encode(), *(decode_base64url(token.split(".")[1]) for token in LOG)],
    fuzz_pasted_text: [
        json.dumps(SAVED_RESPONSE).encode(),
        json.dumps({"data": {"cast": SAVED_RESPONSE}}, indent=1).encode(),
        f"See https://dice.example/verify#receipt={LOG[1]}, please".encode(),
        textwrap.fill(LOG[1], initial_indent="> ", subsequent_indent="> ").encode(),
        "\n".join(["```", *LOG[:2], "```"]).encode(),
    ],
    fuzz_body: list(_iter_sample_bodies()),
}

if __name__ == "__main__":
    SAMPLES |= stat_blocks.SAMPLES
    target = {target.__name__.removeprefix("fuzz_"): target for target in SAMPLES}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(SAMPLES[target]):
            Path(corpus, str(number)).write_bytes(sample)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], target)
        atheris.Fuzz()
