import pytest

from rollproof import Refusal, RollInput, RollOutcome, ScriptedDice, SeededDice, play, validate
from rollproof.core import limits
from rollproof.core.versioning import strip_unused_fields

VALUES = {"mod": 3, "bane": -2, "level": 5, "none": 0, "scale.rage-damage": 2, "Stärke": 4}


def parse_input(notation, values=VALUES, **fields):
    variables = [{"name": name, "value": value} for name, value in values.items()]
    return validate(RollInput, {"notation": notation, "variables": variables, **fields})


def roll_with_faces(notation, *faces, **fields):
    return play(parse_input(notation, **fields), ScriptedDice(faces))


def get_error(*arguments, **fields):
    with pytest.raises(Refusal) as raised:
        parse_input(*arguments, **fields)
    return raised.value


@pytest.mark.parametrize(
    ("notation", "faces", "summary"),
    [
        ("1d20+-5", [12], "1d20-5: [12] - 5 = 7"),
        ("1d6--2", [1], "1d6+2: [1] + 2 = 3"),
        ("0d6+3", [], "0d6+3: 3"),
        ("(@none)d6kh + 1d4", [2], "0d6kh1+1d4: 0 + [2] = 2"),
        ("(1d6+1) × 10", [3], "(1d6+1)*10: ([3] + 1) * 10 = 40"),
        ("2+1d4*3", [2], "2+1d4*3: 2 + [2] * 3 = 8"),
        ("10-(1d4-1)", [4], "10-(1d4-1): 10 - ([4] - 1) = 7"),
        ("1d4*@bane", [4], "1d4*(-2): [4] * (-2) = -8"),
        ("floor(1d6/2)", [5], "floor(1d6/2): floor([5] / 2) = 2"),
        ("ceil(1d6/2)", [5], "ceil(1d6/2): ceil([5] / 2) = 3"),
        ("round(1d6/2)", [5], "round(1d6/2): round([5] / 2) = 3"),
        ("round(-1d6/2)", [5], "round(-1d6/2): round(- [5] / 2) = -2"),
        ("floor(1d6/49*49)", [1], "floor(1d6/49*49): floor([1] / 49 * 49) = 1"),
        ("MAX(1, 1d4-2)", [1], "max(1,1d4-2): max(1, [1] - 2) = 1"),
        ("(2+1)d(2*3)", [1, 2, 3], "3d6: [1, 2, 3] = 6"),
        ("floor(@level/2)d8", [1, 2], "2d8: [1, 2] = 3"),
        ("d20+@bane-@bane[hex]", [9], "1d20-2+2[hex]: [9] - 2 + 2 = 9"),
        ("d4+@mod-1+@scale.rage-damage", [1], "1d4+3-1+2: [1] + 3 - 1 + 2 = 5"),
        ("2W6+＠Stärke", [1, 2], "2d6+4: [1, 2] + 4 = 7"),
        ("4dF", [1, 2, 3, 3], "4dF: [-1, 0, +1, +1] = 1"),
        ("3d6k2", [1, 2, 3], "3d6kh2: [1 dropped, 2, 3] = 5"),
        ("3d6d1", [2, 2, 3], "3d6dl1: [2, 2 dropped, 3] = 5"),
        ("3d6ph1", [3, 2, 3], "3d6dh1: [3, 2, 3 dropped] = 5"),
        ("{1d8x,1d6x}kh", [7, 6, 2], "{1d8x,1d6x}kh1: {[7 dropped], [6!, 2]}kh1 = 8"),
        ("{1d8,1d6}", [7, 6], "1d8+1d6: [7] + [6] = 13"),
        ("2d6!!kh1", [6, 1, 5], "2d6!kh1: [6+1, 5 dropped] = 7"),
        ("1d6!>=5", [5, 6, 1], "1d6!>=5: [5+6+1] = 12"),
        ("2d6xkh1", [6, 1, 5], "2d6xkh1: [6!, 1 dropped, 5 dropped] = 6"),
        ("2d6xo", [6, 6, 5], "2d6xo: [6!, 6, 5] = 17"),
        ("1d6e6", [6, 6, 5], "1d6x=6: [6!, 6!, 5] = 17"),
        ("1d6x-1", [2], "1d6x-1: [2] - 1 = 1"),
        ("2d6rr1", [1, 1, 2, 3], "2d6rr1: [1 rerolled, 1 rerolled, 2, 3] = 5"),
        ("2d6ro<=2kl1", [1, 2, 3], "2d6ro<=2kl1: [1 rerolled, 2, 3 dropped] = 2"),
        ("1d6mi3", [1], "1d6min3: [1 as 3] = 3"),
        ("2d6max3", [1, 6], "2d6max3: [1, 6 as 3] = 4"),
        ("1d66", [47], "1d66: 47"),
    ],
)
def test_notation_summary(notation, faces, summary):
    assert roll_with_faces(notation, *faces).summary == f"Rolled {summary}."


@pytest.mark.parametrize(
    ("notation", "position", "message_part"),
    [
        *[(f"3d10{test}", 5, "successes") for test in ("cf1", "f1", ">7", ">=7", "=7")],
        ("{1d6,1d8}>3", 10, "successes"),
        ("1d6rr<=6", 4, "rerolled forever"),
        ("1d6x>=1", 4, "explode forever"),
        ("1d6rr", 6, "expected a number"),
        ("2d6min2kh1", 8, "only modifier"),
        ("2d6!min2", 5, "only modifier"),
        ("2d6ro1x", 7, "one reroll or explosion"),
        ("4d6dl1dh1", 7, "one keep or drop"),
        ("4dF!", 4, "Fate"),
        ("6d6d6", 5, "to drop must be less than 6, but is 6"),
        ("{1d6,1d8}dl2", 12, "members to drop must be less than 2"),
        ("(1d4)d6", 1, "cannot be rolled"),
        ("(@bane)d6", 1, "is -2: expected 0 or more"),
        ("1d(@none)", 3, "1 side or more"),
        ("floor((3/2)d6)", 7, "is 3/2: expected an integer"),
        ("floor(1d6)/2", 11, "the remainder of /"),
        ("floor(6/(1d4-1))", 9, "always positive or always negative"),
        ("floor(1d6/@none)", 11, "always positive or always negative"),
        ("floor(6/1dF)", 9, "always positive or always negative"),
        ("1d20+@Mod", 6, '"Mod" is undefined (did you mean "mod"?). Define it in variables'),
        ("1d20+@mod-d4", 6, '"mod-d4"'),
        ("1d8 + MOD", 7, 'write "@MOD"'),
        ("1d20+@", 6, "name"),
        ("2d6 fire", 5, "If it is a label"),
        ("1d4 days", 5, "If it is a label"),
        ("2(1d6)", 2, "To multiply"),
        ("(1d6)x10", 6, "To multiply"),
        ("1d6*1.5", 6, "integers"),
        ("(2d6)kh1", 6, "directly follow its dice"),
        ("(1d6", 5, "expected )"),
        ("1d6[fire+1d4[cold]", 4, "close this ["),
        ("1d6 # one\ntwo", 7, "one line"),
        ("1d6[\u202eeno]", 5, "one line"),
    ],
)
def test_syntax_errors(notation, position, message_part):
    error = get_error(notation)
    assert (error.code, error.field) == ("INVALID_INPUT", ("notation",))
    assert error.message.startswith(f"At position {position} of the notation: ")
    assert message_part in error.message


@pytest.mark.parametrize(
    ("at_limit", "over_limit", "message_part"),
    [
        ("(" * 10 + "d6" + ")" * 10, "(" * 11 + "d6" + ")" * 11, "nesting"),
        ("max(1," * 9 + "{d6}" + ")" * 9, "{" * 256, "nesting"),
        ("d2*1000*1000*1000", "d3*1000*1000*1000", "2,147,483,647"),
        ("d1*1000*1000*1000*2", "-d1*1000*1000*1000*2-1000*1000*1000", "2,147,483,647"),
        ("d6!*1000*100", "d6!*1000*1000", "2,147,483,647"),
        ("(500*2)d6", "(500*2+1)d6", "1,000"),
        ("{500d6,500d6}kh", "{500d6,501d6}kh", "1,001 dice"),
        ("500d6ro1", "501d6ro1", "1,002 dice"),
        ("1d100rr<=98", "1d100rr<=99", "1,981 dice"),
    ],
)
def test_limits(at_limit, over_limit, message_part):
    play(parse_input(at_limit), SeededDice("s"))
    error = get_error(over_limit)
    assert (error.code, error.field) == ("LIMIT_EXCEEDED", ("notation",))
    assert message_part in error.message


@pytest.mark.parametrize(("notation", "total"), [("1d6rr6+2d6", 18), ("{1d6x,2d6}kh", 5988)])
def test_rerolls_stop_at_dice_limit(notation, total):
    assert roll_with_faces(notation, *[6] * limits.DICE).outcome.total == total


@pytest.mark.parametrize(
    ("notation", "expected"),
    {"{2d6,3d8}kh*2": 5, "(@level)d6ro1": 10, "4d6xo": 8, "1d6x>=2": 6, "2d20rr<=18": 20}.items(),
)
def test_dice_estimate(notation, expected):
    assert parse_input(notation).most_dice == expected


def test_nested_term_lists_all_dice():
    term, bonus = roll_with_faces("-{1d8ro1,2d6kh1}kl*2[cold]+1", 1, 7, 2, 5).outcome.terms
    assert (term.sign, term.sides, term.total, term.label, bonus.total) == (-1, None, 10, "cold", 1)
    assert [(die.sides, die.faces, die.kept, die.rerolled) for die in term.dice] == [
        (8, (1,), False, True),
        (8, (7,), False, False),
        (6, (2,), False, False),
        (6, (5,), True, False),
    ]


def test_labels_are_not_parsed():
    result = roll_with_faces("1d8[ ÉCLAIR +1d6 #@x ] + 2[] # <b>[1d4]</b> @y ", 5, label="Attack")
    assert [term.label for term in result.outcome.terms] == ["ÉCLAIR +1d6 #@x", None]
    assert result.outcome.label == "<b>[1d4]</b> @y"
    assert result.summary == "Attack: <b>[1d4]</b> @y: Rolled 1d8[ÉCLAIR +1d6 #@x]+2: [5] + 2 = 7."


@pytest.mark.parametrize(
    ("variables", "field", "message_part"),
    [
        ([("@mod", 1)], ("variables", "0", "name"), "Leave out the @"),
        ([("mod-1", 1)], ("variables", "0", "name"), "hyphen before a letter"),
        ([("mod", 1), ("mod", 2)], ("variables",), "more than once"),
        ([("mod", 1001)], ("variables", "0", "value"), "1,000"),
        ([(f"v{n}", 1) for n in range(limits.VARIABLES + 1)], ("variables",), "50 items"),
    ],
)
def test_invalid_variables(variables, field, message_part):
    error = get_error("d6+@mod", variables=[{"name": n, "value": v} for n, v in variables])
    assert error.field == field
    assert message_part in error.message


def test_variables_require_version_2():
    roll, input_versions, outcome_versions = parse_input("1d6"), {}, {}
    strip_unused_fields(RollInput, roll.as_input(), input_versions)
    strip_unused_fields(
        RollOutcome, play(roll, SeededDice("s")).outcome.as_output(), outcome_versions
    )
    assert (input_versions, outcome_versions) == ({RollInput: 2}, {})
