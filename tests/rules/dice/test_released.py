"""Compares this code with the first release, from git's history, on seeded random notation."""

import json
import subprocess
import sys
from random import Random

import pytest

from rollproof import RollInput, RollOutcome, SeededDice, play, roll_odds, validate
from rollproof.core.versioning import strip_unused_fields
from rollproof.dice.probability.roll_odds import estimate_odds_cost
from tests.helpers.external_tools import ROOT

RELEASE = "3757898"
MAX_ODDS_COST = 1000

LEGACY_SCRIPT = f"""
import json, os, sys
import rollproof
from rollproof import *
from rollproof.dice.odds import roll_work

assert rollproof.__file__.startswith(os.getcwd())

def roll_notation(text):
    try:
        roll = validate(RollInput, dict(notation=text))
    except Refusal:
        return None
    result, work = play(roll, SeededDice(text)), roll_work(roll)
    return dict(
        rolls=[[die.sides, die.face, die.purpose] for die in result.rolls],
        outcome=result.outcome.as_output(),
        summary=result.summary,
        most_dice=roll.most_dice,
        work=work,
        odds=roll_odds(roll).as_output() if 100 < work < {MAX_ODDS_COST} else None,
    )

json.dump([roll_notation(text) for text in json.load(sys.stdin)], sys.stdout)
"""

FRAGMENTS = [*"+-dDkhl!%0126 \n\t\x1c\u3000\u2212ｄ６！xw#*(", "kh", "1001", "²", "[a]", "dl", "@a"]


def generate_notations():
    random = Random(RELEASE)

    def generate_term():
        count = random.choice(["", "1", "2", "3", "04", "12"])
        sides = random.choice(["1", "2", "6", "20", "%"])
        keep = random.choice(["", "", "kh", "kl", "kh2", "KL1"])
        dice = f"{count}d{sides}{random.choice(['', '', '!'])}{keep}"
        return random.choice([dice, dice, dice, "0", "7", "1000"])

    for _ in range(2000):
        text = "".join(random.choice("+-") + generate_term() for _ in range(random.randint(1, 3)))
        text = text[random.randint(0, 1) :]
        for _ in range(random.choice([0, 0, 1, 2])):
            index = random.randint(0, len(text))
            text = text[:index] + random.choice([*FRAGMENTS, *" " * 15]) + text[index:]
        yield text
    yield from ["1000d2!", "990d2!kh9+5d2!", "500d6+500d6", "400d6", "100d6kh50", "60d10-60d12"]
    yield from ["+".join(["d1000!"] * 36), "4 d 6 ! k h 3", "d6".ljust(256)]


@pytest.fixture(scope="module")
def legacy_results(tmp_path_factory):
    """Each notation, paired with the first release's result, or None if that rejected it."""
    release_directory, notations = tmp_path_factory.mktemp("release"), list(generate_notations())
    archive = subprocess.check_output(["git", "archive", f"{RELEASE}:rules"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=release_directory, check=True)
    command = [sys.executable, "-c", LEGACY_SCRIPT]
    output = subprocess.check_output(
        command, input=json.dumps(notations), cwd=release_directory, text=True
    )
    return [*zip(notations, json.loads(output), strict=True)]


@pytest.mark.slow
def test_legacy_notation_results_unchanged(legacy_results):
    accepted = [(text, expected) for text, expected in legacy_results if expected]
    assert len(accepted) > 800
    for text, expected in accepted:
        roll, versions = validate(RollInput, {"notation": text}), {}
        result = play(roll, SeededDice(text))
        assert [[die.sides, die.face, die.purpose] for die in result.rolls] == expected["rolls"], (
            text
        )
        assert (
            strip_unused_fields(RollOutcome, result.outcome.as_output(), versions)
            == expected["outcome"]
        ), text
        assert (strip_unused_fields(RollInput, roll.as_input(), versions), versions) == (
            {"notation": text},
            {},
        )
        assert (result.summary, roll.most_dice) == (expected["summary"], expected["most_dice"])
        # The two estimates add their floats in different orders.
        assert estimate_odds_cost(roll) <= expected["work"] + 1, text
        if expected["odds"]:
            assert roll_odds(roll).as_output() == expected["odds"] | {"success": None}, text


@pytest.mark.slow
def test_new_notation_requires_version_2(legacy_results):
    for text, expected in legacy_results:
        versions = {}
        strip_unused_fields(RollInput, {"notation": text}, versions)
        assert versions == ({} if expected else {RollInput: 2}), text


@pytest.mark.parametrize("text", ["", "\ud800", "9" * 5000, "(" * 5000])
def test_invalid_text_has_version(text):
    versions = {}
    strip_unused_fields(RollInput, {"notation": text}, versions)
    assert versions == {RollInput: 2}
