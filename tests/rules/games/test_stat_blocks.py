"""Parsing of a stat block's damage and Hit Dice strings."""

from fractions import Fraction
from itertools import pairwise

import pytest

from rollproof import (
    AreaHitInput,
    Combatant,
    HitInput,
    NewMonsterInput,
    Refusal,
    SeededDice,
    new_monster,
    play,
    validate,
    verify_receipt,
)
from rollproof.core import limits
from rollproof.core.versioning import strip_unused_fields
from rollproof.games.usage_dice.class_table import HIT_POINT_PROGRESSIONS, compute_mean_hits_to_zero
from rollproof.receipts.claims import decode_unverified_claims

FIGHTER = {"characterClass": "FIGHTER", "level": 7}


def play_hit(damage):
    action = validate(HitInput, {"combatant": FIGHTER, "damage": damage})
    play(action, SeededDice("any"))
    return action


def parse_monster(hit_dice="1", damage=None):
    return new_monster(validate(NewMonsterInput, {"hitDice": hit_dice, "damage": damage}))


def catch_error(parse, *texts):
    with pytest.raises(Refusal) as raised:
        parse(*texts)
    return raised.value


def get_mean_hits(hit_dice):
    track = parse_monster(hit_dice).combatant.track
    return sum(Fraction(step.die.sides, step.target - 1) for step in track)


@pytest.mark.parametrize(
    ("damage", "saves"),
    {
        "3d12 maul": 3,
        "Maul: 3d12": 3,
        "maul (3d12)": 3,
        "2d8 + venom": 2,
        "2d8 + 2d4 frost": 4,
        "2d8 gore plus 1d4 frost + stun": 3,
        "2d8 gore, plus 1d4 frost": 3,
        "2-12 (+2-8 acid)": 4,
        "2 to 12": 2,
        "2-8+1": 2,
        "3d4 or by weapon +2": 3,
        "web, 3d4 sting": 3,
        "3d4 sting, save or sleep": 3,
        "3d4* kick": 3,
        "3d4hp": 3,
        "3d4 per hit": 3,
        "3d4 (see below)": 3,
        "3d4 feet": 3,
        "3d4 breath (3/day)": 3,
        "3d4 breath (recharge 5-6)": 3,
        "3d4+1/19-20/x2": 3,
        "3d4 + sleep (2d4 turns)": 3,
        "3d4 + sleep for 1d4+1 rounds": 3,
        "3d4 + pushed 2d10 feet": 3,
        "3d4 + 1d4 Strength": 3,
        "3d4 + 1 level": 3,
        "1d8+4/19–20/×3 plus 1d6 cold": 2,
        "1 mace +2 (1d6) and 1 gaze +5": 1,
        "13 (2d8 + 4) cutting damage plus 3 (1d6) fire damage": 3,
        "tusk +5 (2d6+3)": 2,
        "２Ｄ６\u00a0fire\n": 2,
        "2d8[slashing] + @mod": 2,
        "2d8[slashing] + 1d6[fire] - 1d4[cold]": 3,
        "@abilities.str.mod + 2d8": 2,
        "2d8 + floor(@level/2) + (@mod*2)": 2,
        "(2d8+3)[slashing]": 2,
        "[[2d8+3]]": 2,
        "2d8 # fire": 2,
        "2W6": 2,
        "/r 2d8+3": 2,
        "2d6+-1": 2,
        "(2+1)d6": 3,
        "2d6ro<=2 + 4": 2,
        "4d6dl1": 3,
        "4d6k3 fire": 3,
        "max(1, 2d4-3)": 2,
        "{2d8,2d6}kh": 2,
        "2d8-(1d4+1d6)": 2,
        "0d6 + 2d4": 2,
    }.items(),
)
def test_single_attack_save_count(damage, saves):
    assert play_hit(damage).saves == saves


@pytest.mark.parametrize(
    ("damage", "expected_message"),
    {
        "1d3/1d3/2d5": '3 attacks: "1d3", "1d3" and "2d5"',
        "1d6 kick, 2d6 butt": '2 attacks: "1d6" (kick) and "2d6" (butt)',
        "1/1/1d3": '3 attacks: "1", "1" and "1d3"',
        "2d6 (x12)": '"2d6" and 4 more',
        "2 hooves (1d6)": "2 attacks",
        "5d6 or 3d10": 'a choice of "5d6" or "3d10"',
        "1d4 kick and 1d6 butt": "2 attacks",
        "2 claw +4 (1d8)": '2 attacks: "1d8" (claw) and "1d8" (claw)',
        "1d6 + 1d3/round": 'later: "1d3" (per round)',
        "1d6 + 1d3 acid a round": "later",
        "1d6 + 1d3/melee round": "later",
        "1d6 + 1d3/2 rounds": "later",
        "1d6 (2 attacks)": "has 2 attacks",
        "by weapon": "adds no dice",
        "1d4 Wisdom": "adds no dice",
        "12": "hits or points",
    }.items(),
)
def test_damage_valid_only_for_monsters(damage, expected_message):
    error = catch_error(play_hit, damage)
    assert expected_message in error.message
    assert (error.code, error.field[-1]) == ("INVALID_INPUT", "damage")
    assert parse_monster(damage=damage).attacks


@pytest.mark.parametrize(
    ("damage", "expected_message"),
    {
        "2d6 x 5": "multiplied",
        "2d6x10": "multiplied",
        "3 × 2d6": "multiplied",
        "(2d6+1)*2": "multiplied",
        "floor(8d6/2)": "multiplied",
        "2d6 twice": "multiplied",
        "half of 8d6": "multiplied",
        "1d8 + 2d6 (undead)": 'position 11 of the damage: "undead" is not a known word',
        "1d8 + 2d6 (charging)": '"charging" is not a known word',
        "1d6 + 2d6 poison (Fort)": '"Fort" starts a condition',
        "2d8 (S-M), 2d12 (L)": '"S-M" is not a known word',
        "1d6, save or take 2d6": '"save" starts a condition',
        "1d8, crit 19-20": '"crit" starts a condition',
        "1d8 + 2d6 against giants": '"against" starts a condition',
        "1d8 + 2d6[giants]": "may change what the dice before it mean",
        "1d8 + 2d6 # undead": '"undead" is not a known word',
        "1d6, then 1d3 each turn": '"then" starts a condition',
        "1d8 (or 1d10 in both hands)": "apply conditionally",
        "1d6[persistent,fire]": "come later",
        "2d6 for 3 rounds": "come later",
        "1d6 + 1/round": "come later",
        "3d4 + itching each round": "not a known word",
        "30-60 ft cloud": "not a known word",
        "gaze (range 10-60)": "not a known word",
        "1d20+5 to hit": "not a known word",
        "1d6 <b>&amp": "no meaning",
        "1d6 + (1d4 or 2d6)": "may add to the damage",
        "(1d6+1d4)/round": "may add to the damage",
        "1d8 (1d10)": "may add to the damage",
        "1d6 + venom (2d6)": "may add to the damage",
        "2 1d6 claws": "may add to the damage",
        "1d6 cold and 1d4 fire": "may be another attack",
        "1d4 tentacles +3 (1d6)": "a number of attacks, or damage",
        "2 claws": "a number of attacks, or damage",
        "8d6/2": "may divide",
        "1d6 per level": "number of dice variable",
        "1d6 fire/caster level": "number of dice variable",
        "1d6 fire/HD": "number of dice variable",
        "(ceil(@level/2))d6": "A variable in damage is a flat bonus",
        "1d4 + @level d6": "A variable in damage is a flat bonus",
        "-[1d6] fire": '"-" has no meaning',
        "weapon - 1d4": '"-" has no meaning',
        "1d8 kick - 2d6 tail": '"-" has no meaning',
        "weapon + 1d6 fire": "these dice follow words",
        "2-8 + 1d4": "a range may be a subtraction",
        "2-8 + 1d4 fire": "a range may be a subtraction",
        "9 (2d6)": "9 is not the average of 2d6",
        "2d4 (x0)": "number of attacks",
        "{2d8,1d6}kh": "different numbers of dice",
        "4dF": "Fate",
        "0d6+3": "adds no dice",
        "1-100 acid": "No dice of one size",
        "gore 2d6r1": "position 9 of the damage: r rerolls",
        "3d10 > 7": "no meaning",
        "1d6.5": "integers",
        "1d1,000": "integers",
        "1d6²": "digits",
        "1d6 + ld6": "not a known word",
        "1d6 + 2d": "not a known word",
        "1d6 + 2к6": "not a known word",
        "1d6 +": "missing",
        "1d6 (fire": "close this bracket",
        "1d6 (fire]": "close this bracket",
        "1d6 \x1b[2J]": "control characters",
        "1d6 \u202eerif": "control characters",
    }.items(),
)
def test_ambiguous_damage_is_rejected(damage, expected_message):
    for error in (catch_error(play_hit, damage), catch_error(parse_monster, "1", damage)):
        assert expected_message in error.message
        assert (error.code, error.field[-1]) == ("INVALID_INPUT", "damage")


@pytest.mark.parametrize(
    ("hit_dice", "damage", "field"),
    [
        ("1", "(" * 11 + "1d6" + ")" * 11, "damage"),
        ("1", "600d6 fire + 401d6 frost", "damage"),
        ("1", "1d1001 fire", "damage"),
        ("1", "1000-20000 fire", "damage"),
        ("1", "1d4 (x60), 1d6 (x41)", "damage"),
        ("1", "1d4 (x99), 1d6 + 1d4/round", "damage"),
        ("1", f"1d4 (x{'9' * 200})", "damage"),
        ("1", "1d6 " + "a" * 253, "damage"),
        ("1", "1d6" + "+a" * 60, "damage"),
        ("101", None, "hitDice"),
        ("100+4", None, "hitDice"),
        ("1+" + "9" * 120 + "d" + "9" * 120, None, "hitDice"),
    ],
)
def test_over_limit_is_rejected(hit_dice, damage, field):
    error = catch_error(parse_monster, hit_dice, damage)
    assert (error.code, error.field) == ("LIMIT_EXCEEDED", (field,))


def test_at_limit_is_accepted():
    assert play_hit("(" * 10 + "600d6" + ")" * 10 + " + 400d6[frost]").saves == limits.DICE
    assert play_hit("1d6" + "+1" * 59 + " fire").saves == 1
    assert len(parse_monster("100+3", "1d4 (x60), 1d6 (x40)").attacks) == limits.HITS


@pytest.mark.parametrize(
    ("damage", "attacks"),
    {
        "2d6 + 1": [(None, "2d6 + 1", 2)],
        "1d3/1d3+1/2-12": [(None, "1d3", 1), (None, "1d3+1", 1), (None, "2-12", 2)],
        "1d6 + 1 kick; butt (2d6 + stun)": [("kick", "1d6+1", 1), ("butt + stun", "2d6", 2)],
        "2d4 (x3)": [(None, "2d4", 2)] * 3,
        "2 × hoof (1d6), 1 × horn (2d4)": [("hoof", "1d6", 1)] * 2 + [("horn", "2d4", 2)],
        "2 hooves +4 (1d6)": [("hooves", "1d6", 1)] * 2,
        "3d4 or by weapon": [(None, "3d4", 3), ("by weapon", None, 0, "or")],
        "1d4, 1d8 or 2d6": [(None, "1d4", 1), (None, "1d8", 1, "or"), (None, "2d6", 2, "or")],
        "1d4 kick, 1d8 or 2d6": [("kick", "1d4", 1), (None, "1d8", 1), (None, "2d6", 2, "or")],
        "1d6 + 1d3/round acid": [(None, "1d6", 1), ("per round acid", "1d3", 1, "later")],
        "1d8[cut] + 1d6[fire] + @Mod": [("cut + fire", "1d8[cut] + 1d6[fire] + @Mod", 2)],
        "2 + venom, gaze": [("2 + venom", None, 0), ("gaze", None, 0)],
        "2 claw +4 (1d8)": [("claw", "1d8", 1)] * 2,
        "1 mace +2 (1d6) and 1 gaze +5": [("mace", "1d6", 1), ("gaze", None, 0)],
        "4 bite +0 (1 + disease)": [("bite (1 + disease)", None, 0)] * 4,
        "1 sling (far) -1 (1d4 + hiccups) or 1 wail": [
            ("sling (far) + hiccups", "1d4", 1),
            ("wail", None, 0, "or"),
        ],
        f"1 {'o' * 200} +1 (1d6)": [("o" * 97 + "...", "1d6", 1)],
    }.items(),
)
def test_monster_attacks(damage, attacks):
    assert [
        (
            attack.label,
            attack.damage,
            attack.saves,
            *["or"] * attack.alternative,
            *["later"] * attack.later,
        )
        for attack in parse_monster(damage=damage).attacks
    ] == attacks


@pytest.mark.parametrize(
    ("damage", "routines"),
    {
        "1d4/1d4 or 1d8/1d8": [(1, False), (1, False), (2, True), (2, True)],
        "2 claw +1 (1d4) and 1 bite +1 (1d6) or 1 roar": [*[(1, False)] * 3, (2, True)],
        "1d4 claw, 2d8 bite or breath, 1d4 tail": [(1, False), (2, False), (3, True), (4, False)],
    }.items(),
)
def test_attack_routine_numbers(damage, routines):
    attacks = parse_monster(damage=damage).attacks
    assert [(attack.routine, attack.alternative) for attack in attacks] == routines


def test_monster_damage_is_optional():
    assert parse_monster("3").attacks == ()


@pytest.mark.parametrize(
    ("hit_dice", "level"),
    {
        "5": 5,
        "5**": 5,
        "13* (+10)": 13,
        "HD 5": 5,
        "５ Hit Dice": 5,
        "4+1": 4,
        "4+3* (21hp)": 4,
        "4 + 4": 5,
        "6+1d6": 6,
        "6+1d6+1 hp": 7,
        "6 (+2d4 hit points)": 7,
        "7+14": 10,
        "15+2-7": 16,
        "3–1": 3,
        "1d8 hp": 1,
        "19+7": 20,
    }.items(),
)
def test_hit_dice_set_level(hit_dice, level):
    assert parse_monster(hit_dice).combatant == Combatant(character_class="MONSTER", level=level)


def test_small_monster_tracks():
    for equivalent_texts in (
        ["1 hit point", "1d2 hp", "¼"],
        ["½", "1/2* (1d4 hp)", "1d4hp", "1-4 hp"],
    ):
        assert len({parse_monster(text).combatant for text in equivalent_texts}) == 1
    assert get_mean_hits("1 hp") < get_mean_hits("1/2") < get_mean_hits("1-1") < get_mean_hits("1")
    assert {len(parse_monster(text).combatant.custom_track) for text in ("1 hp", "½", "1-1")} == {1}


def test_large_tracks_match_hit_points():
    hits = {dice: get_mean_hits(str(dice)) for dice in range(limits.LEVEL, limits.HIT_DICE + 1)}
    assert all(fewer <= more for fewer, more in pairwise(hits.values()))
    for dice, track_hits in hits.items():
        assert (
            abs(
                track_hits
                / compute_mean_hits_to_zero(
                    HIT_POINT_PROGRESSIONS["FIGHTER"].get_distribution(dice)
                )
                - 1
            )
            < 0.05
        )
    assert (
        parse_monster("20+4").combatant
        == parse_monster("21").combatant
        != parse_monster("20").combatant
    )


@pytest.mark.parametrize(
    ("hit_dice", "expected_message"),
    {
        "7 to 10": "Pick one",
        "3–9": "Pick one",
        "1-2": "Pick one",
        "4, 6 or 9": "Pick one",
        "6 / 9": "Pick one",
        "varies": "Pick one",
        "2 (variable)": "Pick one",
        "2d8+2": "hit points or for a number of Hit Dice",
        "45 hp": "more than 1 Hit Die",
        "0": "less than 1 Hit Die",
        "0 hp": "needs hit points",
        "4 [12]": "in brackets",
        "4 (doubled)": "in brackets",
        "4 (x2)": "in brackets",
        "1½": "not in a known format",
        "4²": "not in a known format",
        "4 1": "not in a known format",
        "1*2": "not in a known format",
        "many": "not in a known format",
    }.items(),
)
def test_invalid_hit_dice_are_rejected(hit_dice, expected_message):
    error = catch_error(parse_monster, hit_dice)
    assert expected_message in error.message
    assert (error.code, error.field) == ("INVALID_INPUT", ("hitDice",))


@pytest.mark.parametrize(("damage", "versions"), [("2d6+1", []), ("2-12", []), ("2d6 gore", [2])])
def test_extended_damage_requires_version_2(damage, versions):
    for action in (play_hit(damage), AreaHitInput(targets=[play_hit("1d6"), play_hit(damage)])):
        used_versions = {}
        strip_unused_fields(type(action), action.as_input(), used_versions)
        assert [*used_versions.values()] == versions


@pytest.mark.parametrize(
    ("damage", "version"),
    [("2d6+1", 1), ("1d6kh1", 1), ("2d6 fire", 3), ("2d6ro7", 4), ("1d6kh1 fire + 2d4", 4)],
)
def test_receipt_states_lowest_rules_version(server, damage, version):
    fields = {"combatant": FIGHTER, "damage": damage}
    for route, action in (("resolve-hit", fields), ("resolve-area-hit", {"targets": [fields]})):
        token = server.post_ok(route, input=action)["receipt"]["token"]
        assert decode_unverified_claims(token)["rules"] == version
        assert verify_receipt(token, server.keys).valid
