"""`type` aliases in the annotations of a plug-in's fields."""

from typing import Annotated

import pytest

import rollproof as rp
from rollproof.core.house_rules import apply_house_rules
from rollproof.core.type_info import get_type_info
from rollproof_service.transports.graphql.schema.builder import build_schema

type Rating = Annotated[rp.Whole, rp.Field(ge=1, le=4)]
type RenamedRating = Rating
type Few[ItemT] = Annotated[tuple[ItemT, ...], rp.Field(max_length=3)]
type Maybe[ValueT = Rating] = ValueT | None
type Second[FirstT, SecondT] = SecondT
type FewSeconds[FirstT, SecondT] = Few[SecondT]


@pytest.mark.parametrize(
    ("alias", "expansion"),
    [
        (Rating, Annotated[int, rp.Field(ge=1, le=4)]),
        (RenamedRating | None, Annotated[int, rp.Field(ge=1, le=4)] | None),
        (Annotated[Rating, rp.Since(2)], Annotated[int, rp.Field(ge=1, le=4), rp.Since(2)]),
        (Few[rp.Roll], Annotated[tuple[rp.Roll, ...], rp.Field(max_length=3)]),
        (Maybe[Few[str]], Annotated[tuple[str, ...], rp.Field(max_length=3)] | None),
        (Maybe, Annotated[int, rp.Field(ge=1, le=4)] | None),
        (Second[str, bool], bool),
        (FewSeconds[str, bool], Annotated[tuple[bool, ...], rp.Field(max_length=3)]),
    ],
)
def test_alias_equals_its_expansion(alias, expansion):
    assert get_type_info(alias) == get_type_info(expansion)


class Climber(rp.State):
    grip: Rating = 2


class ClimbOutcome(rp.Model):
    climber: Climber
    faces: Few[int]


class ClimbInput(rp.Model, rp.Action[ClimbOutcome]):
    climber: Second[int, Climber]
    character: rp.Character = None
    pitches: Few[Rating]
    bonus: Maybe[Rating] = None

    @property
    def most_dice(self):
        return len(self.pitches)


def climb(action, dice):
    faces = dice.pool(action.most_dice, 6, rp.RollPurpose.DICE)
    return ClimbOutcome(climber=action.climber, faces=faces)


CLIMBING = rp.RuleSystem(
    id="climbing",
    state=Climber,
    actions=[rp.Operation("climb", ClimbInput, ClimbOutcome, climb, lambda *_: "Climbed.")],
    examples={"climb": {"climber": {}, "pitches": [1, 4]}},
)


def test_plugin_fields_accept_aliases():
    rp.check_system(CLIMBING, turns=2)
    rulebook = rp.Rulebook(CLIMBING)
    action = rp.validate(ClimbInput, CLIMBING.examples["climb"])
    assert rp.play(action, rp.ScriptedDice([2, 5]), rulebook).outcome.faces == (5, 2)
    with pytest.raises(rp.Refusal, match=r"climber\.grip is over the limit"):
        rp.validate(rulebook.correction, {"character": "a", "reason": "b", "climber": {"grip": 5}})

    fields = build_schema(rulebook).core.type_map["ClimbInput"].fields
    assert {name: str(fields[name].type) for name in ("climber", "pitches", "bonus")} == {
        "climber": "ClimberInput",
        "pitches": "[Int!]!",
        "bonus": "Int",
    }


def test_house_rules_reach_aliased_fields():
    class Wall(rp.Model):
        grade: str | None = None

        def under(self, house):
            if "grade" not in house:
                raise rp.invalid("No grade is loaded.", "grade")
            return self.replace(grade=house["grade"])

    class Route(rp.Model):
        side_walls: Few[Wall]

    route = Route(side_walls=[Wall()])
    assert route.under({"grade": "5a"}) == Route(side_walls=[Wall(grade="5a")])
    with pytest.raises(rp.Refusal) as raised:
        apply_house_rules(route, {}, "input")
    assert raised.value.field == ("input", "sideWalls", "0", "grade")
