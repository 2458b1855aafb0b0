"""Seeded formulas, rolled on the same faces by Rollproof, by d20 and by rpg-dice-roller."""

import json
import re
import subprocess
from dataclasses import dataclass
from itertools import zip_longest
from random import Random
from types import SimpleNamespace

import pytest

from rollproof import Refusal, RollInput, ScriptedDice, play, validate
from tests.helpers.external_tools import ROOT, find_node

CASE_COUNT = 600


@dataclass
class Case:
    notation: str
    engine_notation: str
    pools: list
    """For each pool, each die's face followed by its rerolls or explosions."""


def pair_identical(text):
    return text, text


def generate_comparison(random, sides):
    """Return a comparison as (Rollproof notation, d20 notation, matching faces)."""
    face = random.randint(2, sides - 1)
    return random.choice(
        [
            (f"={face}", f"{face}", [face]),
            (f"<={face}", f"<{face + 1}", range(1, face + 1)),
            (f">={face}", f">{face - 1}", range(face, sides + 1)),
        ]
    )


def is_accepted(notation):
    try:
        return not validate(RollInput, {"notation": notation}).formula.ambiguity
    except Refusal as error:
        assert error.code == "LIMIT_EXCEEDED", notation
        return False


class FormulaGenerator:
    """Generates formulas in both notations. A subclass supplies one engine's syntax."""

    def __init__(self, seed):
        self.random = Random(seed)

    def generate_pool(self):
        random = self.random
        count, sides = random.randint(2, 5), random.choice([3, 4, 6, 8, 20])
        notation, engine_notation, trigger_faces, is_once = random.choice(
            self.list_modifiers(sides)
        )
        if not notation.startswith("m") and random.random() < 0.5:
            number, (keep, engine_keep) = random.randint(1, count - 1), random.choice(self.keeps)
            notation, engine_notation = (
                f"{notation}{keep}{number}",
                f"{engine_notation}{engine_keep}{number}",
            )
        chains = [[random.randint(1, sides)] for _ in range(count)]
        for chain in chains:
            while chain[-1] in trigger_faces and not (is_once and len(chain) == 2):
                chain.append(random.randint(1, sides))
        return Case(f"{count}d{sides}{notation}", f"{count}d{sides}{engine_notation}", [chains])

    def generate_cases(self):
        case_count = 0
        while case_count < CASE_COUNT:
            case = self.generate_formula()
            if self.is_supported(case.engine_notation) and is_accepted(case.notation):
                case_count += 1
                yield case

    def is_supported(self, notation):
        return True

    def generate_formula(self, depth=2):
        if not depth or self.random.random() < 0.25:
            return self.generate_pool()
        notation, engine_notation = self.random.choice(self.templates)
        parts = [self.generate_formula(depth - 1) for _ in range(notation.count("%s"))]
        return Case(
            notation % tuple(part.notation for part in parts),
            engine_notation % tuple(part.engine_notation for part in parts),
            [pool for part in parts for pool in part.pools],
        )


ARITHMETIC = [
    *map(pair_identical, ["%s+%s", "%s-%s*3", "%s-(%s+2)", "(%s)*(%s)", "%s+-5", "%s--2"])
]


class D20Generator(FormulaGenerator):
    keeps = (
        *map(pair_identical, ["kh", "kl", "ph", "pl"]),
        ("k", "kh"),
        ("dl", "pl"),
        ("dh", "ph"),
    )
    templates = (
        *ARITHMETIC,
        *map(pair_identical, ["-(%s)", "%s+0d6", "(%s)[cold]"]),
        ("floor((%s)/3)", "((%s)//3)"),
        ("{%s,%s}kh", "(%s,%s)kh1"),
        ("{%s,%s,%s}dl1", "(%s,%s,%s)pl1"),
        ("min(%s,%s)", "(%s,%s)kl1"),
    )

    def list_modifiers(self, sides):
        notation, engine_notation, faces = generate_comparison(self.random, sides)
        return [
            ("", "", [], False),
            (f"e{sides}", f"e{sides}", [sides], False),
            ("x", f"e{sides}", [sides], False),
            (f"x{notation}", f"e{engine_notation}", faces, False),
            ("rr1", "rr1", [1], False),
            ("ro1", "ro1", [1], True),
            (f"rr{notation}", f"rr{engine_notation}", faces, False),
            (f"ro{notation}", f"ro{engine_notation}", faces, True),
            ("mi3", "mi3", [], False),
            ("ma2", "ma2", [], False),
        ]


class RpgDiceRollerGenerator(FormulaGenerator):
    keeps = (*map(pair_identical, ["kh", "kl", "k", "dl", "dh"]),)
    templates = (
        *ARITHMETIC,
        *map(pair_identical, ["floor((%s)/3)", "ceil((%s)/4)", "min(%s,%s)", "max(%s,7)"]),
        pair_identical("round(max(%s,0)/2)"),  # It rounds a negative half down, not up.
        *map(pair_identical, ["{%s,%s}kh1", "{%s,%s,%s}dl1", "{%s,%s,%s}kl2", "{%s,%s}"]),
    )

    def list_modifiers(self, sides):
        comparison, _, faces = generate_comparison(self.random, sides)
        return [
            ("", "", [], False),
            ("!!", "!!", [sides], False),
            ("!", "!!", [sides], False),
            ("x", "!", [sides], False),
            (f"x{comparison}", f"!{comparison}", faces, False),
            (f"rr{comparison}", f"r{comparison}", faces, False),
            (f"ro{comparison}", f"ro{comparison}", faces, True),
            ("min3", "min3", [], False),
            ("max2", "max2", [], False),
        ]

    def is_supported(self, notation):
        """rpg-dice-roller does not support nested groups."""
        return not re.search(r"\{[^}]*\{", notation)

    def generate_pool(self):
        if self.random.random() < 0.85:
            return super().generate_pool()
        notation = self.random.choice(["4dF", "(2+2)d3", "4d(1+2)", "4d3d1"])
        return Case(notation, notation, [[[self.random.randint(1, 3)] for _ in range(4)]])


def get_total(case):
    faces = [face for pool in case.pools for chain in pool for face in chain]
    return play(RollInput(notation=case.notation), ScriptedDice(faces)).outcome.total


@pytest.mark.filterwarnings("ignore:module 'sre_:DeprecationWarning")
def test_totals_match_d20(monkeypatch):
    import d20  # Its parser warns as it is imported.

    faces = []
    scripted = SimpleNamespace(randrange=lambda sides: faces.pop(0) - 1)
    monkeypatch.setattr(d20.expression, "random", scripted)
    for case in D20Generator("d20").generate_cases():
        # d20 rolls a pool's rerolls and explosions in rounds.
        faces += [face for pool in case.pools for row in zip_longest(*pool) for face in row if face]
        assert (get_total(case), faces) == (d20.roll(case.engine_notation).total, []), case


@pytest.mark.slow
def test_totals_match_rpg_dice_roller():
    cases = list(RpgDiceRollerGenerator("rpg-dice-roller").generate_cases())

    def order_faces(pool):
        """The engine rolls a pool's first faces, and then each die's rerolls in turn."""
        return [chain[0] for chain in pool] + [face for chain in pool for face in chain[1:]]

    rolls = [
        (case.engine_notation, [face for pool in case.pools for face in order_faces(pool)])
        for case in cases
    ]
    command = [find_node(), ROOT / "tests/rules/dice/roll.mjs"]
    results = json.loads(subprocess.check_output(command, input=json.dumps(rolls), text=True))
    for case, result in zip(cases, results, strict=True):
        assert result == {"total": get_total(case), "facesLeft": 0}, case
