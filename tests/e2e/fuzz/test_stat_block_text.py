"""The stat block parsers on corrupted text, and their agreement with previous releases."""

import json
import subprocess
import sys
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollproof import HitInput, Refusal, validate
from rollproof.core.versioning import strip_unused_fields
from tests.e2e.fuzz.mutations import mutate_sample
from tests.e2e.fuzz.stat_blocks import SAMPLES, THIEF, fuzz_attacks, fuzz_hit_dice
from tests.helpers.external_tools import ROOT

FIRST_RELEASE, SECOND_RELEASE = "3757898", "acc73f2"

FRAGMENTS = [
    *"+-,;/()[]{}*×x#!%@dw0127½²６ \n\x1c\u3000\u2212",
    *["1d6", "2d4", "d8", "3-18", "kh", "dl1", "1001", "@mod", "max(", "(x2)", "[a]", "hp", "HD"],
    *[" or ", " plus ", " to ", " claws ", "/round", " turns", " if ", "1 level", "7 (2d6)"],
]

COUNT_SAVES_SCRIPT = f"""
import json, os, sys
import rollproof
from rollproof import HitInput, Refusal, validate

assert rollproof.__file__.startswith(os.getcwd())

def saves(damage):
    try:
        return validate(HitInput, dict(combatant={THIEF}, damage=damage)).saves
    except Refusal:
        return None

json.dump([saves(damage) for damage in json.load(sys.stdin)], sys.stdout)
"""


def generate_damage_texts(count):
    """Yield `count` sums and ranges, many with random fragments inserted."""
    random = Random(FIRST_RELEASE)
    terms = ["1d6", "2D4", "d%", "4d6kh3", "3d8!", "1", "2", "8", "12", "20", "1000", "600d6"]
    for _ in range(count):
        text = random.choice(terms)
        for _ in range(random.randint(0, 2)):
            text += random.choice(["+", "-", " + ", " – "]) + random.choice(terms)
        for _ in range(random.choice([0, 1, 1, 2, 5])):
            index = random.choice([0, len(text), random.randint(0, len(text))])
            text = text[:index] + random.choice([*FRAGMENTS, *" " * 10]) + text[index:]
        yield text


@pytest.mark.parametrize("target", SAMPLES, ids=lambda target: target.__name__)
@settings(max_examples=150)
@given(data=st.data())
def test_parser_handles_any_bytes(target, data):
    fragments = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join).map(str.encode)
    target(data.draw(mutate_sample(SAMPLES[target]) | fragments))


def test_parsers_handle_nearly_valid_text():
    for text in generate_damage_texts(1000):
        fuzz_attacks(text.encode())
        fuzz_hit_dice(text.encode())


def count_saves_in_release(release, damages, directory):
    """Pair each of `damages` with its saves in the commit `release`, or None if rejected."""
    archive = subprocess.check_output(["git", "archive", f"{release}:rules"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    output = subprocess.check_output(
        [sys.executable, "-c", COUNT_SAVES_SCRIPT],
        input=json.dumps(damages),
        cwd=directory,
        text=True,
    )
    released = json.loads(output)
    assert 800 < released.count(None) < len(released) - 800
    return zip(damages, released, strict=True)


def test_version_1_damage_matches_first_release(tmp_path):
    damages = [
        *generate_damage_texts(3300),
        *(f"{low}-{high}" for low in range(8) for high in range(45)),
    ]
    for damage, saves in count_saves_in_release(FIRST_RELEASE, damages, tmp_path):
        hit, required_versions = {"combatant": THIEF, "damage": damage}, {}
        strip_unused_fields(HitInput, hit, required_versions)
        assert required_versions == ({} if saves else {HitInput: 2}), damage
        if saves:
            assert validate(HitInput, hit).legacy_saves == saves, damage
            with suppress(
                Refusal
            ):  # Such a receipt states version 1, so the current rule must agree.
                assert validate(HitInput, hit).saves == saves, damage


def test_second_release_damage_replays_identically(tmp_path):
    damages = [
        *generate_damage_texts(3300),
        "1d8 + 2d6 (undead)",
        "2-8 + 1d4",
        "1d6 + sleep (2d4 turns)",
    ]
    for damage, saves in count_saves_in_release(SECOND_RELEASE, damages, tmp_path):
        if saves:
            hit = validate(HitInput, {"combatant": THIEF, "damage": damage})
            assert hit.legacy_saves == saves, damage
