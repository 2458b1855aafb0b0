"""Fuzz targets that assert the stat block parsers' invariants for any bytes."""

from contextlib import suppress

from rollproof import Combatant, HitInput, NewMonsterInput, Refusal, new_monster, validate

THIEF = {"characterClass": "THIEF", "level": 1}


def _validate_or_none(model, fields):
    try:
        return validate(model, fields)
    except Refusal as rejection:
        assert all(error.message.isprintable() for error in rejection.errors)
        return None


def fuzz_attacks(data):
    """Check that each attack in `data` is a valid hit, and that a valid hit is one attack."""
    damage = data.decode(errors="replace")
    block = _validate_or_none(NewMonsterInput, {"hitDice": "1", "damage": damage})
    attacks = new_monster(block).attacks if block else ()
    for attack in attacks:
        hit = validate(
            HitInput, {"combatant": THIEF, "damage": attack.damage, "label": attack.label}
        )
        assert attack.saves == (hit.saves if attack.damage else 0)
    # Validation also accepts damage that only a previous rule version parsed. `saves` rejects it.
    with suppress(Refusal):
        saves = validate(HitInput, {"combatant": THIEF, "damage": damage}).saves
        assert [(attack.saves, attack.later) for attack in attacks if attack.saves] == [
            (saves, False)
        ]


def fuzz_hit_dice(data):
    """Check that accepted Hit Dice produce a valid combatant that is not out."""
    if block := _validate_or_none(NewMonsterInput, {"hitDice": data.decode(errors="replace")}):
        combatant = new_monster(block).combatant
        assert validate(Combatant, combatant.as_input()) == combatant
        assert not combatant.out


SAMPLES = {
    fuzz_attacks: [
        b"1d4+1 claw (x2), 2-12 bite + 1d4/round or by weapon",
        b"13 (2d8 + 4) fire plus 1d6[cold] + @mod + sleep (2d4 turns)",
        "2 × hoof (1d6) or 1 gaze (far) +5".encode(),
        b"max(1, 2W4-1) # fire",
    ],
    fuzz_hit_dice: [b"12+1d6+1* (+10)", b"1/2 (1d4 hp)", "½".encode(), b"1-1", b"36 HD", b"1-4 hp"],
}
