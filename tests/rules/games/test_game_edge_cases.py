"""Edge cases of the games' rules that tests/fixtures/rules.json does not cover."""

import pytest

import rollproof as rp
from rollproof import Adventurer, Caster, Combatant, Refusal, ScriptedDice, play

AXE = rp.FactorInput(name="axe")


def get_outcome(action, *faces):
    return play(action, ScriptedDice(faces)).outcome


def catch_error(action):
    with pytest.raises(Refusal) as raised:
        get_outcome(action)
    return raised.value


def build_fighter(**state):
    return Combatant(**{"character_class": "FIGHTER", "level": 7, **state})


def play_cast(cost, *faces, die="D12", **skill):
    roll = rp.SkillRollInput(die="D4", **skill)
    return get_outcome(
        rp.CastInput(caster=Caster(die=die), cost=cost, skill=roll, last_gasp=True), *faces
    )


def build_scenario(**fields):
    return rp.ScenarioInput(
        **{"adventurer": Adventurer(), "kind": "COMBAT", "factors": [AXE], **fields}
    )


@pytest.mark.parametrize(
    ("points", "edges", "die"),
    [
        (0, 0, "D4"),
        (6, 0, "D4"),
        (7, 0, "D6"),
        (14, 0, "D8"),
        (23, 0, "D10"),
        (10, 2, "D10"),
        (30, 9, "D12"),
    ],
)
def test_new_caster(points, edges, die):
    caster = rp.new_caster(rp.NewCasterInput(power_points=points, power_points_edges=edges))
    assert (caster.die, caster.max_die) == (die, die)


def test_failure_cost_by_edition():
    assert play_cast(5, 2, 2, 12).cost_paid == 5
    assert play_cast(5, 2, 2, 12, edition="ADVENTURE").cost_paid == 1
    assert play_cast(0, 2, 2, edition="ADVENTURE").cost_paid == 0


def test_deluxe_critical_failures():
    extra = play_cast(0, 1, wild_card=False, modifier=3).skill
    assert (extra.success, extra.backlash, extra.critical_failure) == (True, True, False)
    wild_card = play_cast(0, 1, 1, modifier=30).skill
    assert (wild_card.success, wild_card.raises, wild_card.critical_failure) == (False, 0, True)


def test_edge_discount_bounds():
    assert play_cast(2, 3, 5, 12, edge="CHANNELING").cost_paid == 2
    assert play_cast(2, 3, 5, edge="WIZARD", modifier=20).cost_paid == 0


def test_cost_is_checked_before_raises():
    skill = rp.SkillRollInput(die="D12", modifier=99, edge="WIZARD")
    action = rp.CastInput(caster=Caster(die="D4"), cost=5, skill=skill, purpose="MAINTAIN")
    assert catch_error(action).code == "COST_TOO_HIGH"
    assert "power ends" in catch_error(action).message


@pytest.mark.parametrize(
    ("cost", "options", "tail"),
    [
        (1, {}, ["WILD", "POWER"]),
        (1, {"wild_card": False}, ["SKILL", "POWER"]),
        (0, {}, ["SKILL", "WILD"]),
        (3, {"edge": "WIZARD"}, ["SKILL", "WILD"]),
        (99, {}, ["SKILL", "WILD"]),
    ],
)
def test_aces_leave_reserved_dice(cost, options, tail):
    skill = rp.SkillRollInput(die="D6", **options)
    action = rp.CastInput(caster=Caster(die="D6"), cost=cost, skill=skill, last_gasp=True)
    assert [roll.purpose for roll in play(action, ScriptedDice([6] * 1000)).rolls[-2:]] == tail


def test_recovery_banks_minutes_unless_full():
    low = Caster(die="D4", max_die="D8", recharge="RAPID", minutes_banked=59)
    assert get_outcome(rp.RecoveryInput(caster=low, minutes=0), 2).caster.minutes_banked == 29
    full = Caster(die="D8", minutes_banked=30)
    assert get_outcome(rp.RecoveryInput(caster=full, minutes=10)).caster.minutes_banked == 0


def test_track_lookup():
    assert build_fighter(level=15, level_bump=19).track == build_fighter(level=20).track
    assert build_fighter(character_class="MONSTER").track == build_fighter(fortitude_die=True).track
    steps = rp.usage_track(rp.TrackInput(combatant=build_fighter(wounds=1, target_shift=1)))
    assert [(step.die.sides, step.target) for step in steps] == [(8, 6), (6, 4), (4, 2), (2, 2)]


def test_con_point_spending():
    worn = get_outcome(rp.HitInput(combatant=build_fighter(con_points=1), wear=True), 5).combatant
    assert (worn.con_points, worn.target_shift, worn.wounds) == (0, 1, 0)
    unspent = get_outcome(
        rp.HitInput(combatant=build_fighter(con_points=1), spend_con_points=False), 5
    ).combatant
    assert (unspent.con_points, unspent.wounds) == (1, 1)


def test_dice_limit_excludes_out_targets():
    standing, fallen = (
        rp.HitInput(combatant=build_fighter(wounds=wounds), hits=100) for wounds in (3, 4)
    )
    assert (
        get_outcome(rp.AreaHitInput(targets=[standing] * 10 + [fallen]), *[1] * 10).targets[-1].out
    )
    assert catch_error(rp.AreaHitInput(targets=[standing] * 11)).code == "LIMIT_EXCEEDED"


def test_healing_with_target_shift():
    hurt = build_fighter(wounds=1, target_shift=2)
    assert get_outcome(rp.HealingInput(combatant=hurt), 5).combatant == build_fighter()
    blessed = build_fighter(target_shift=-1)
    assert get_outcome(rp.HealingInput(combatant=blessed, method="STEP")).combatant == blessed


def test_scenario_check_order():
    asleep = rp.AssistantInput(adventurer=Adventurer(mind=0), factors=[AXE])
    resting = catch_error(build_scenario(adventurer=Adventurer(rest_points=1), assistants=[asleep]))
    assert resting.code == "RESTING"
    fallen = catch_error(build_scenario(adventurer=Adventurer(play=0), assistants=[asleep]))
    assert (fallen.code, fallen.field[:3]) == ("INCAPACITATED", ("input", "assistants", "0"))


def test_play_error_names_possible_leads():
    team = [
        rp.AssistantInput(adventurer=Adventurer(play=play), character=name, factors=[AXE])
        for name, play in (("Tam", 3), ("Belorgt", 4))
    ]
    message = catch_error(build_scenario(adventurer=Adventurer(play=3), assistants=team)).message
    assert message.endswith("as an assistant. Belorgt could lead.")


def test_collapse_skips_other_costs():
    assistant = rp.AssistantInput(adventurer=Adventurer(), factors=[AXE])
    spell = {"megaspell": [{"name": "x", "check": {"passed": False}}], "energy_loss_on_failure": 9}
    tired = Adventurer(play=1)
    result = get_outcome(
        build_scenario(adventurer=tired, risk_play=True, assistants=[assistant], **spell), 2
    )
    assert (result.casts_completed, result.energy_cost, result.must_defend) == (0, 0, False)
    assert (result.assistants[0].adventurer, result.assistants[0].factors_used) == (
        Adventurer(),
        (),
    )


def test_chance_is_summed_and_clamped():
    equal = rp.FactorInput(name="wit", rating=60, skill=rp.RatedSkillInput(name="lore", rating=60))
    assistant = rp.AssistantInput(adventurer=Adventurer(), factors=[equal])
    fields = {"factors": [equal], "assistants": [assistant]}
    result = get_outcome(build_scenario(check=rp.CheckInput(chance=-5), **fields), 1, 10, 10, 1, 1)
    assert (result.chance, result.result, result.factors_used) == (100, "SUCCESS", ("wit",))
    result = get_outcome(build_scenario(check=rp.CheckInput(chance=-500), **fields), 1, 1, 10, 1, 1)
    assert (result.chance, result.result) == (0, "FAILURE")


def test_combat_botch_costs():
    casts = [rp.SpellCastInput(name="a"), rp.SpellCastInput(name="b", check={"passed": False})]
    result = get_outcome(build_scenario(megaspell=casts, energy_loss_on_failure=5), 1, 7, 2)
    assert (result.result, result.mind_cost, result.energy_cost) == ("BOTCH", 7, 7)
    assert result.must_defend


@pytest.mark.parametrize(
    ("energy", "mind", "to_energy", "gains"),
    [
        (50, 50, None, (3, 2, 0)),
        (52, 50, None, (2, 3, 0)),
        (99, 99, None, (1, 1, 3)),
        (99, 10, 100, (1, 0, 4)),
        (1, 10, 0, (0, 5, 0)),
    ],
)
def test_rest_point_allocation(energy, mind, to_energy, gains):
    resting = Adventurer(energy=energy, mind=mind, rest_points=5)
    rest = get_outcome(rp.FinishRestInput(adventurer=resting, to_energy=to_energy))
    assert (rest.energy_gained, rest.mind_gained, rest.points_wasted) == gains


@pytest.mark.parametrize(
    ("action", "state", "code"),
    [
        (rp.StartRestInput, {"energy": 0}, "INCAPACITATED"),
        (rp.StartRestInput, {"rest_points": 3}, "RESTING"),
        (rp.FinishRestInput, {}, "NOT_RESTING"),
        (rp.WakeUpInput, {}, "NOT_INCAPACITATED"),
    ],
)
def test_rest_and_wake_errors(action, state, code):
    assert catch_error(action(adventurer=Adventurer(**state))).code == code


def test_hit_summary():
    hit = rp.HitInput(combatant=build_fighter(), character="Belorgt")
    summary = "Belorgt rolls 3 on a d8, needing 6: wounded, now a d6 needing 4."
    assert play(hit, ScriptedDice([3])).summary == summary
