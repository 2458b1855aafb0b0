"""Each plug-in error that prevents startup, and its message."""

from dataclasses import replace
from typing import Annotated

import pytest

import rollproof
from rollproof import (
    Action,
    Caster,
    Character,
    ErrorCode,
    Field,
    Model,
    Operation,
    Rulebook,
    RulebookError,
    RuleSystem,
    Since,
    State,
    WiderSince,
    installed,
)
from rollproof.core.type_info import derive_model
from tests.e2e.plugins.installation import create_plugin_site
from tests.e2e.plugins.rollproof_nerve import NERVE, HorrorInput, HorrorOutcome, Nerve

(HORROR,) = NERVE.actions


class Stub(Model, Action[Model]):
    most_dice = property(lambda _: 1)


def build_model(name, base=Model, /, **fields):
    return derive_model(name, base, None, fields)


def build_system(input_fields=(), outcome_fields=(), base=Stub, **options):
    """Return Nerve with one action that has `input_fields` and `outcome_fields`."""
    models = (
        build_model("StubInput", base, **dict(input_fields)),
        build_model("StubOutcome", **dict(outcome_fields)),
    )
    action = Operation("act", *models, HORROR.resolve, HORROR.summarize, **options)
    return replace(NERVE, actions=[action], examples={})


def rename_action(name):
    return replace(NERVE, actions=[replace(HORROR, name=name)])


SLOT_FIELDS = {"character": (Character, None), "nerve": Nerve}
Ally = build_model("Ally", **SLOT_FIELDS)
Spot = build_model("Spot", x=int)

INVALID_SYSTEMS = {
    'the id "power-die", as the rule system "power-die" does': replace(NERVE, id="power-die"),
    'the id "sessions", as': replace(NERVE, id="sessions"),
    'the id "Nerve". Spell it in lower case': replace(NERVE, id="Nerve"),
    'the operation "face_horror". Spell it in camelCase': rename_action("face_horror"),
    'the operation "resolveHit", as the rule system "usage-dice"': rename_action("resolveHit"),
    'the operation "horrorOdds", as the rule system "nerve"': rename_action("horrorOdds"),
    'the state "pack", as the rule system "supplies"': replace(
        NERVE, state=build_model("Pack", State)
    ),
    'the state "hidden", as Rollproof itself': replace(NERVE, state=build_model("Hidden", State)),
    'the state "a_b". Spell it in CamelCase': replace(NERVE, state=build_model("A_b", State)),
    'the action input "CastInput", as': replace(
        NERVE, actions=[replace(HORROR, input=rollproof.CastInput)]
    ),
    'the operation "setCharacter", as Rollproof': rename_action("setCharacter"),
    'the operation "rotateKey", as Rollproof': rename_action("rotateKey"),
    'the type "Receipt", as Rollproof': build_system(
        outcome_fields={"bill": build_model("Receipt", x=int)}
    ),
    'the type "Save", as the rule system "usage-dice"': build_system(
        outcome_fields={"x": build_model("Save", x=int)}
    ),
    'the type "SpotInput", as': build_system({"a": Spot, "b": build_model("SpotInput", x=int)}),
    'a hint for "Nerve.point", which it lacks. Did you mean "Nerve.points"': replace(
        NERVE, hints={"Nerve.point": rollproof.Hint()}
    ),
    "Its state clock is marked with a version above": replace(
        NERVE, state=[Nerve, Annotated[build_model("Clock", State), Since(2)]]
    ),
    "StubInput.nerve is read-only, so it cannot be": build_system(
        SLOT_FIELDS | {"nerve": (rollproof.Read[Nerve], None)}, {"nerve": Nerve}
    ),
    "Its state, Spot, must be a State": replace(NERVE, state=Spot),
    "StubOutcome.share cannot go into a receipt": build_system(outcome_fields={"share": float}),
    "StubInput.all cannot go into a receipt": build_system({"all": list[int]}),
    "StubInput.x is marked Since, so it needs": build_system({"x": Annotated[int, Since(1)]}),
    "StubInput.y is marked Since": build_system(
        {"y": (Annotated[int, Since(1)], Field(default_factory=int))}
    ),
    "StubInput.x is marked with a version above": build_system(
        {"x": (Annotated[int, Since(2)], 0)}
    ),
    "StubInput.y is marked with a version": build_system(
        {"y": Annotated[int, WiderSince(2, bool)]}
    ),
    "StubInput.x can be null, so its default must be None": build_system({"x": (int | None, 3)}),
    "StubInput.y can be null": build_system({"y": int | None}),
    "StubInput must be an Action": build_system(base=Model),
    "act has a `since`": build_system(since=2),
    "`earlier` that does not fit version 1": build_system(earlier={1: HORROR.resolve}),
    "StubInput has two states": build_system(SLOT_FIELDS | {"caster": Caster}),
    "StubInput.mine must be a system's state, named after it": build_system({"mine": Nerve}),
    "beside `character`": build_system({"nerve": Nerve}, {"nerve": Nerve}),
    "StubInput.nerve must be in the outcome": build_system(SLOT_FIELDS),
    "Ally.nerve must be in the outcome": build_system({"allies": tuple[Ally, ...]}),
    "StubInput.pack has the name of a state": build_system({"pack": int}),
    "Ally.nerve must be in": build_system({"ally": Ally}),
    "StubInput.bag holds a state": build_system({"bag": build_model("Bag", nerve=Nerve)}),
    "StubInput.spot is also in the outcome": build_system({"spot": Spot}, {"spot": Spot}),
    "an example for flee, but no such": replace(NERVE, examples={"flee": {}}),
    "In the example for faceHorror, input.nerve is required": replace(
        NERVE, examples={"faceHorror": {}}
    ),
    "In the example for faceHorror, The character is already broken": replace(
        NERVE, examples={"faceHorror": {"nerve": {"points": 0}}}
    ),
    "faceHorror rolls for DREAD. Add it": replace(NERVE, purposes=[]),
    "ZeroDivisionError": replace(NERVE, actions=[replace(HORROR, resolve=lambda *_: 1 / 0)]),
    "AttributeError: 'function' object has no": replace(NERVE, actions=[HORROR.resolve]),
}


@pytest.mark.parametrize("message", INVALID_SYSTEMS)
def test_invalid_system_is_rejected(message):
    with pytest.raises(RulebookError) as raised:
        Rulebook(INVALID_SYSTEMS[message])
    assert str(raised.value).startswith(f'The rule system "{INVALID_SYSTEMS[message].id}" ')
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "system",
    [
        NERVE,
        build_system(
            {"allies": tuple[Ally, ...]}, {"allies": tuple[build_model("Fate", nerve=Nerve), ...]}
        ),
        build_system({"character": (Character, None), "caster": Caster}, {"caster": Caster}),
        build_system({"skill": rollproof.SkillRollInput}),
        RuleSystem(id="nothing-yet"),
        build_system({"foe": Ally}, {"foe": build_model("Fate", nerve=Nerve)}),
        build_system({"by": (rollproof.By, None), "by_nerve": (rollproof.Read[Nerve], None)}),
        build_system(outcome_fields={"dice": tuple[rollproof.Roll, ...]}),
        replace(NERVE, state=[Nerve, build_model("Clock", State)]),
        replace(NERVE, purposes=[*NERVE.purposes, *rollproof.SUPPLIES.purposes]),
        replace(NERVE, error_codes=[ErrorCode.OUT_OF_ACTION]),
    ],
    ids=[
        *("nerve", "a group", "a reused state", "a reused model", "empty", "a role"),
        *("by's state", "our Roll", "two states", "a shared purpose", "a shared code"),
    ],
)
def test_valid_system_is_accepted(system):
    assert Rulebook(system).systems[system.id] is system


def test_conflicting_plugins_are_rejected():
    rival = RuleSystem(id="rival", actions=[Operation("x", HorrorInput, HorrorOutcome, str, str)])
    with pytest.raises(RulebookError, match=r'"rival" has .* as the rule system "nerve" does'):
        Rulebook(NERVE, rival)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("not_there:GAME", "failed to load. Fix or remove it. ModuleNotFoundError"),
        ("rollproof:GAME", "failed to load. Fix or remove it. AttributeError"),
        ("raises_at_once:GAME", "failed to load. Fix or remove it. OSError: No tables."),
        ("rollproof:play", "must be a RuleSystem, but is a function."),
    ],
)
def test_load_error_names_plugin(target, cause, tmp_path, monkeypatch):
    (tmp_path / "raises_at_once.py").write_text("raise OSError('No tables.')")
    monkeypatch.syspath_prepend(create_plugin_site(tmp_path, game=target))
    with pytest.raises(RulebookError) as raised:
        installed.__wrapped__()
    assert str(raised.value).startswith(
        f'The plug-in "game" ({target}) of the package a-game {cause}'
    )
