"""Input for type checkers, which must report an error on the marked lines and on no other."""

from typing import assert_type

import rollproof as rp
from rollproof_client import AsyncClient, Client

caster = rp.Caster(die="D8", recharge="RAPID")
cast = rp.CastInput(caster=caster, cost=3, purpose=rp.CastPurpose.EDGE)
fighter = rp.Combatant(character_class="FIGHTER", level=7)
factors = [rp.FactorInput(name="charm", pool="MIND")]
scene = rp.ScenarioInput(adventurer=rp.Adventurer(), kind="SOCIAL", factors=factors)

assert_type(caster.die, rp.PowerDie)
assert_type(fighter.character_class, rp.CharacterClass | None)
assert_type(scene.factors, tuple[rp.FactorInput, ...])
assert_type(rp.play(cast, rp.SeededDice("troll")).outcome.caster.max_die, rp.PowerDie)


async def use_clients(client: Client, async_client: AsyncClient) -> None:
    assert_type(client.play(cast).outcome, rp.CastOutcome)
    assert_type((await async_client.play(scene)).outcome, rp.ScenarioOutcome)
    assert_type(client.open().play(rp.HitInput, character="ogre").outcome, rp.HitOutcome | None)
    client.play(caster)  # error
    Client("http://localhost:8000", apikey="secret")  # error


def make_type_errors() -> None:
    rp.Caster(die="D8", maxdie="D8")  # error
    rp.Caster()  # error
    rp.Caster(die=8)  # error
    rp.Caster(die=None)  # error
    rp.CastInput(caster=fighter, cost=3)  # error
    rp.CastInput(caster={"dye": "D8"}, cost=3)  # error
    rp.ScenarioInput(adventurer=rp.Adventurer(), kind="SOCIAL", factors=[caster])  # error
    rp.ScenarioInput(adventurer=rp.Adventurer(), kind="SOCIAL", factors=[{"nmae": "x"}])  # error
    print(caster.die.faces)  # error
