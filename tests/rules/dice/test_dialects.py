"""Success counts, and the dialects of other dice engines."""

import json
import subprocess
from itertools import zip_longest
from random import Random
from types import SimpleNamespace

import pytest

from rollproof import Refusal, RollInput, ScriptedDice, SeededDice, play, validate
from tests.helpers.external_tools import ROOT, find_node


def roll_notation(notation, dice, dialect=None):
    return play(validate(RollInput, {"notation": notation, "dialect": dialect}), dice)


@pytest.mark.parametrize(
    ("notation", "faces", "summary"),
    [
        ("4d10cs>=8", [8, 7, 10, 1], "[8*, 7, 10*, 1] = 2"),
        ("2d10xcs>=8", [10, 9, 3], "[10*!, 9*, 3] = 2"),
        ("3d6cs<=1+1", [1, 2, 1], "[1*, 2, 1*] + 1 = 3"),
        ("3d6kl2cs<=5", [5, 2, 4], "[5 dropped, 2*, 4*] = 2"),
        ("2d6ro1cs<=2", [1, 4, 2], "[1 rerolled, 4, 2*] = 1"),
    ],
)
def test_success_count(notation, faces, summary):
    assert roll_notation(notation, ScriptedDice(faces)).summary == f"Rolled {notation}: {summary}."


@pytest.mark.parametrize(
    ("notation", "advice"),
    [
        ("3d10cs>7", '"3d10cs>=8" to count 8 or more'),
        ("3d10!cs>=8", '"3d10xcs>=8"'),
        ("3d10cs>=8x", "cs must be the last"),
        *[
            (notation, "Or pass dialect")
            for notation in ("2d6r1", "3d10>7", "2d6ro<3", "3d6/2", "3d10e8")
        ],
    ],
)
def test_errors_without_dialect(notation, advice):
    with pytest.raises(Refusal) as raised:
        roll_notation(notation, SeededDice("a"))
    assert advice in raised.value.message


TRANSLATIONS = {
    "FOUNDRY": {
        "2d6r1": "2d6ro1",
        "2d6r": "2d6ro1",
        "2d6rr<3": "2d6rr<=2",
        "3d6x": "3d6x",
        "3d6x5": "3d6x=5",
        "3D6XO>4": "3d6xo>=5",
        "6d10cs>7": "6d10cs>=8",
        "6d10x>=9cs>=8": "6d10x>=9cs>=8",
        "2d20k + 3[str]": "2d20kh1+3[str]",
        "4d6d": "4d6dl1",
        "1d20kh": "1d20kh1",
        "6d6cs=4": "6d6cs=4",
        "{1d8x,1d6x}kh": "{1d8x,1d6x}kh1",
        "floor(3d6min2/2)": "floor(3d6min2/2)",
        **dict.fromkeys(["3d6/2", "3d6!", "3d6ro1", "3d6x2=6", "3d6cs", "3d6cf<2", "2 d6", "1d%"]),
        "floor(1d6/49*49)": None,
    },
    "ROLL20": {
        "2d6r1": "2d6rr1",
        "2d6ro<3": "2d6ro<=3",
        "3d10>7": "3d10cs>=7",
        "3d6!": "3d6x",
        "3d6!!": "3d6!",
        "3d6!>5>4": "3d6x>=5cs>=4",
        "1d20cs>19cf1+5": "1d20+5",
        **dict.fromkeys(["3d6/2", "3d6>4f1", "3d6!p", "{3d6}k1", "3d6x", "3d6!!>4>5", "1d6+1>3"]),
    },
    "AVRAE": {
        "2d6ro<3": "2d6ro<=2",
        "3d10e8": "3d10x=8",
        "3d6/2": "floor(3d6/2)",
        "-3d6/2": "ceil(-3d6/2)",
        "-3d6//2": "floor((-3d6)/2)",
        "4d6pl1": "4d6dl1",
        **dict.fromkeys(["4d6k3", "1d%", "3d10>7", "1d20 adv", "1D20", "(1d6-4)/2", "(2)d6"]),
    },
}


@pytest.mark.parametrize(
    ("dialect", "notation"),
    [(name, notation) for name, rows in TRANSLATIONS.items() for notation in rows],
)
def test_dialect_translation(dialect, notation):
    if expected := TRANSLATIONS[dialect][notation]:
        assert roll_notation(notation, SeededDice("a"), dialect).outcome.notation == expected
    else:
        with pytest.raises(Refusal) as raised:
            roll_notation(notation, SeededDice("a"), dialect)
        assert raised.value.field[-1] == "notation"


def generate_accepted_rolls(dialect, modifiers, templates, seed, attempt_count=1_500):
    """Yield (notation, total, each pool's face chains) for random formulas that are accepted."""
    random = Random(seed)

    def generate_formula(depth):
        if not depth or random.random() < 0.3:
            chosen = random.choices(modifiers, k=random.randint(0, 2))
            numbered = "".join(name.replace("N", str(random.randint(1, 5))) for name in chosen)
            return f"{random.randint(1, 5)}d{random.choice([4, 6, 10])}{numbered}"
        template = random.choice(templates)
        return template % tuple(generate_formula(depth - 1) for _ in range(template.count("%s")))

    for seed_index in range(attempt_count):
        text = generate_formula(2)
        try:
            roll = validate(RollInput, {"notation": text, "dialect": dialect})
        except Refusal:
            continue
        outcome = play(roll, SeededDice(str(seed_index))).outcome
        dice = (die for term in outcome.terms for die in term.dice)
        pools = [[take_chain(dice) for _ in range(pool.count)] for pool in roll.formula.pools]
        yield text, outcome.total, pools


def take_chain(dice):
    die = next(dice)
    return [*die.faces, *(take_chain(dice) if die.rerolled or die.exploded else ())]


@pytest.mark.filterwarnings("ignore:module 'sre_:DeprecationWarning")
def test_avrae_matches_d20(monkeypatch):
    import d20  # Its parser warns as it is imported.

    faces = []
    scripted = SimpleNamespace(randrange=lambda sides: faces.pop(0) - 1)
    monkeypatch.setattr(d20.expression, "random", scripted)
    rerolls = [name + sign + "N" for name in ("rr", "ro", "e") for sign in ("", "<", ">")]
    modifiers = [*rerolls, "miN", "maN", "khN", "klN", "phN", "plN", "kN", "pN", "raN", "kh>N"]
    templates = [
        "%s+%s",
        "%s-%s",
        "-%s",
        "%s/2",
        "%s/3",
        "%s//3",
        "%s*3",
        "(%s)",
        "%s--%s",
        "%s//-2",
    ]
    cases = list(generate_accepted_rolls("AVRAE", modifiers, templates, "avrae"))
    for text, total, pools in cases:
        faces += [face for pool in pools for row in zip_longest(*pool) for face in row if face]
        assert (d20.roll(text).total, faces) == (total, []), text
    assert len(cases) > 300


def test_roll20_matches_dice_roller_parser():
    rerolls = [name + sign + "N" for name in ("r", "ro", "!") for sign in ("", "<", ">")]
    modifiers = [
        *rerolls,
        "!",
        "r",
        "kN",
        "khN",
        "klN",
        "dN",
        "dhN",
        ">N",
        "<N",
        "=N",
        "cs>N",
        "sd",
    ]
    templates = ["%s+%s", "%s-%s", "%s*3", "(%s)", "floor((%s)/2)", "round((%s)/4)", "{%s,%s}kh1"]
    # dice-roller-parser skips the die after a compounding one, unlike Roll20's documentation.
    cases = [
        case
        for case in generate_accepted_rolls("ROLL20", modifiers, templates, "roll20")
        if "!!" not in case[0]
    ]

    def order_faces(pool):
        """The engine rolls a pool's first faces, and then each die's rerolls in turn."""
        return [chain[0] for chain in pool] + [face for chain in pool for face in chain[1:]]

    rolls = [
        (text, [face for pool in pools for face in order_faces(pool)]) for text, _, pools in cases
    ]
    command = [find_node(), ROOT / "tests/rules/dice/roll20.mjs"]
    results = json.loads(subprocess.check_output(command, input=json.dumps(rolls), text=True))
    # Its grammar lacks some forms, such as a product in a group, for which it returns an error.
    supported = [
        (case, result) for case, result in zip(cases, results, strict=True) if "error" not in result
    ]
    mismatches = [
        (*case[:2], result)
        for case, result in supported
        if result != {"total": case[1], "facesLeft": 0}
    ]
    assert mismatches == []
    assert len(supported) > 300
