"""On small inputs, each odds query matches an enumeration of every face of every die."""

from functools import cache
from math import prod

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import rollproof
from rollproof import Combatant, PowerDie, Refusal, ScenarioResult, validate
from tests.rules.odds.enumeration import Outcomes, compute_mean_turns
from tests.rules.odds.queries import (
    as_distribution,
    as_fraction,
    build_factors,
    parse_query,
    run_query,
    with_seeded_examples,
)

DICE = ["D4", "D6", "D8", "D10", "D12"]
flags = st.booleans()


def record(**fields):
    return st.fixed_dictionaries(fields)


def one_of(*values):
    return st.sampled_from(values)


skills = record(
    die=one_of("D4", "D6", "D8"),
    modifier=st.integers(-2, 7),
    targetNumber=one_of(4, 2, 7),
    wildCard=flags,
    edition=one_of("DELUXE", "ADVENTURE"),
    edge=one_of("WIZARD", "CHANNELING", None),
)


@st.composite
def casts(draw):
    skill, last_gasp = draw(skills if draw(st.integers(0, 2)) else st.none()), draw(flags)
    die = PowerDie(draw(one_of(*DICE[: 2 if skill else None])))
    max_cost = die.worth + 3 * last_gasp
    cost = draw(st.integers(0, min(max_cost, 7) if skill else max_cost))
    return {"caster": {"die": die}, "cost": cost, "lastGasp": last_gasp, "skill": skill}


@with_seeded_examples(50)
@given(casts())
@example({"caster": {"die": "D6"}, "cost": 7, "skill": {"die": "D4", "edge": "CHANNELING"}})
@example({"caster": {"die": "D4"}, "cost": 2, "skill": {"die": "D4", "modifier": 3}})
def test_casts(fields):
    cast, odds = parse_query("castOdds", fields), run_query("castOdds", **fields)
    ace_cap = 0
    if skill := cast.skill:
        raises = {"WIZARD": cast.cost, "CHANNELING": 1, None: 0}[skill.edge]
        ace_cap = skill.target_number + 4 * raises - skill.modifier

    @cache
    def get_outcomes(die):
        next_cast = cast.replace(caster=cast.caster.replace(die=die))
        return Outcomes(rollproof.resolve_cast, next_cast, ace_cap)

    def get_transitions(die):
        try:
            return get_outcomes(die).get_distribution(lambda outcome: outcome.caster.die)
        except Refusal:
            return None

    die = cast.caster.die
    assert as_distribution(odds.die_after) == get_transitions(die)
    success = (
        get_outcomes(die).compute_mean(lambda outcome: outcome.skill.success) if skill else None
    )
    assert as_fraction(odds.success) == success
    assert as_fraction(odds.expected_casts) == (
        None if get_transitions(die) == {die: 1} else compute_mean_turns(die, get_transitions)
    )


@st.composite
def recoveries(draw):
    recharge = rollproof.Recharge(draw(one_of("NORMAL", "RAPID", "IMPROVED_RAPID")))
    max_index = draw(st.integers(0, 4))
    caster = {
        "die": draw(one_of("SPENT", *DICE[: max_index + 1])),
        "maxDie": DICE[max_index],
        "recharge": recharge,
        "minutesBanked": draw(st.integers(0, min(59, 2 * recharge.minutes))),
    }
    return {"caster": caster, "minutes": draw(st.integers(0, 2 * recharge.minutes - 1))}


@with_seeded_examples(40)
@given(recoveries())
def test_recovery(fields):
    recovery, odds = parse_query("recoveryOdds", fields), run_query("recoveryOdds", **fields)
    outcomes = Outcomes(rollproof.recover_power, recovery)
    assert as_distribution(odds.die_after) == outcomes.get_distribution(
        lambda outcome: outcome.caster.die
    )

    def get_rest_distribution(caster, minutes):
        outcomes = Outcomes(
            rollproof.recover_power, recovery.replace(caster=caster, minutes=minutes)
        )
        return outcomes.get_distribution(lambda outcome: outcome.caster)

    def compute_minutes_to_full(caster):
        if caster.die is caster.max_die:
            return 0
        interval = caster.recharge.minutes
        wait = max(interval - caster.minutes_banked, 0)

        def get_transitions(caster):
            return None if caster.die is caster.max_die else get_rest_distribution(caster, interval)

        def compute_remaining_minutes(after):
            return (
                compute_minutes_to_full(after)
                if after.minutes_banked
                else interval * compute_mean_turns(after, get_transitions)
            )

        return wait + sum(
            chance * compute_remaining_minutes(after)
            for after, chance in get_rest_distribution(caster, wait).items()
        )

    assert as_fraction(odds.expected_minutes_to_full) == compute_minutes_to_full(recovery.caster)


steps = one_of(2, 4, 6, 8).flatmap(
    lambda sides: record(die=st.just(f"D{sides}"), target=st.integers(2, sides))
)
tracks = record(customTrack=st.lists(steps, min_size=1, max_size=3)) | record(
    characterClass=one_of(*rollproof.CharacterClass),
    level=st.integers(1, 12),
    levelBump=st.integers(0, 1),
)


@st.composite
def combatants(draw, may_be_out=False):
    fields = draw(tracks) | {"fortitudeDie": draw(flags), "conPoints": draw(st.integers(0, 2))}
    track = validate(Combatant, fields).track
    fields["wounds"] = wounds = draw(st.integers(0, len(track) - 1 + may_be_out))
    if wounds < len(track):
        fields["targetShift"] = draw(st.integers(2, track[wounds].die.sides)) - track[wounds].target
    return fields


def hits(max_hits, may_be_out=False):
    return record(
        combatant=combatants(may_be_out),
        hits=st.integers(1, max_hits),
        wear=flags,
        spendConPoints=flags,
    )


@with_seeded_examples(80)
@given(hits(max_hits=3))
def test_hits(fields):
    hit, odds = parse_query("hitOdds", fields), run_query("hitOdds", **fields)
    outcomes = Outcomes(rollproof.resolve_hit, hit)
    assert as_distribution(odds.wounds_taken) == outcomes.get_distribution(
        lambda outcome: outcome.wounds_taken
    )
    assert as_fraction(odds.out) == outcomes.compute_mean(lambda outcome: outcome.out)

    def get_transitions(combatant):
        if combatant.out:
            return None
        outcomes = Outcomes(rollproof.resolve_hit, hit.replace(combatant=combatant, hits=1))
        return outcomes.get_distribution(lambda outcome: outcome.combatant)

    assert as_fraction(odds.expected_hits_to_fall) == compute_mean_turns(
        hit.combatant, get_transitions
    )


@with_seeded_examples(25)
@given(st.tuples(hits(max_hits=2, may_be_out=True), hits(max_hits=1, may_be_out=True)))
def test_area_hits(targets):
    outcomes = Outcomes(
        rollproof.resolve_area_hit, parse_query("areaHitOdds", {"targets": targets})
    )
    odds = run_query("areaHitOdds", targets=targets).targets
    assert len(odds) == len(targets)
    for index, target in enumerate(odds):
        assert as_distribution(target.wounds_taken) == outcomes.get_distribution(
            lambda outcome, index=index: outcome.targets[index].wounds_taken
        )
        assert as_fraction(target.out) == outcomes.compute_mean(
            lambda outcome, index=index: outcome.targets[index].out
        )


@with_seeded_examples(140)
@given(
    record(combatant=combatants(may_be_out=True), hitDice=st.integers(1, 3), consolation=flags)
    | record(
        combatant=combatants(may_be_out=True), hitDice=st.integers(1, 3), method=one_of("STEP")
    )
    | record(combatant=combatants(may_be_out=True), method=one_of("FULL"))
)
def test_healing(fields):
    odds = run_query("healingOdds", **fields)
    outcomes = Outcomes(rollproof.resolve_healing, parse_query("healingOdds", fields))
    assert as_distribution(odds.wounds_healed) == outcomes.get_distribution(
        lambda outcome: outcome.wounds_healed
    )
    assert as_fraction(odds.expected_wounds_healed) == outcomes.compute_mean(
        lambda outcome: outcome.wounds_healed
    )
    assert as_fraction(odds.unwounded) == outcomes.compute_mean(
        lambda outcome: not outcome.combatant.wounds
    )


rated_factors = record(
    name=st.just("Factor"),
    pool=one_of(None, "ENERGY", "MIND"),
    rating=st.integers(-20, 30),
    skill=st.none() | record(name=st.just("Skill"), rating=st.integers(-20, 30)),
)
decided = record(passed=flags)
rolled = record(chance=st.integers(-10, 110))


def spells(checks, max_size):
    return st.lists(record(name=st.just("Cast"), check=checks), min_size=1, max_size=max_size)


def scenarios(kinds=tuple(rollproof.ScenarioKind), **fields):
    return record(
        adventurer=record(
            play=st.integers(1, 4), energy=st.integers(1, 16), mind=st.integers(1, 20)
        ),
        kind=one_of(*kinds),
        riskPlay=st.just(True),
        botchCost=one_of(*rollproof.BotchCost),
        energyLossOnFailure=st.integers(0, 8),
        **fields,
    ).map(drop_inapplicable_options)


def drop_inapplicable_options(fields):
    may_botch = any(cast["check"] for cast in fields.get("megaspell", ()))
    is_applicable = {
        "riskPlay": fields["kind"] != "DEFEND",
        "botchCost": may_botch,
        "energyLossOnFailure": may_botch or fields.get("check"),
    }
    return {name: value for name, value in fields.items() if is_applicable.get(name, True)}


def factor_lists(max_size):
    return st.lists(rated_factors, min_size=1, max_size=max_size)


def check_scenario(fields):
    odds = run_query("scenarioOdds", **fields)
    outcomes = Outcomes(rollproof.resolve_scenario, parse_query("scenarioOdds", fields))
    results = outcomes.get_distribution(lambda outcome: outcome.result)
    undecided = ScenarioResult.UNDECIDED in results
    assert as_fraction(odds.success) == (
        None if undecided else results.get(ScenarioResult.SUCCESS, 0)
    )
    assert as_fraction(odds.collapse) == results.get(ScenarioResult.COLLAPSED, 0)
    assert as_fraction(odds.incapacitated) == outcomes.compute_mean(
        lambda outcome: outcome.adventurer.incapacitated
    )
    assert as_fraction(odds.expected_energy_cost) == outcomes.compute_mean(
        lambda outcome: outcome.energy_cost
    )
    assert as_fraction(odds.expected_mind_cost) == outcomes.compute_mean(
        lambda outcome: outcome.mind_cost
    )


@with_seeded_examples(30)
@given(scenarios(factors=factor_lists(2), check=st.none() | decided))
def test_scenarios_decided_manually(fields):
    check_scenario(fields)


@with_seeded_examples(8)
@given(scenarios(factors=factor_lists(1), check=rolled) | scenarios(megaspell=spells(rolled, 1)))
def test_scenarios_with_a_percentile(fields):
    check_scenario(fields)


@with_seeded_examples(20)
@given(
    scenarios(megaspell=spells(st.none() | decided, 2))
    | scenarios(["DEFEND"], factors=factor_lists(1), megaspell=spells(st.none() | decided, 2))
)
def test_megaspells(fields):
    check_scenario(fields)


@pytest.mark.parametrize("botch_cost", rollproof.BotchCost)
def test_a_botch_after_two_casts(botch_cost):
    check_scenario(
        {
            "adventurer": {"energy": 9, "mind": 14},
            "kind": "DEFEND",
            "factors": build_factors(1, pool="MIND"),
            "megaspell": [{"name": "Cast", "check": {"passed": index != 2}} for index in range(4)],
            "botchCost": botch_cost,
        }
    )


def test_assistant_affects_only_success_chance():
    check_scenario(
        {
            "adventurer": {"play": 0, "energy": 9},
            "kind": "DEFEND",
            "factors": build_factors(1, rating=5),
            "assistants": [{"adventurer": {"energy": 1}, "factors": build_factors(1, rating=17)}],
            "check": {"chance": 30},
            "energyLossOnFailure": 3,
        }
    )


@with_seeded_examples(30)
@given(
    record(
        adventurer=record(
            energy=st.integers(60, 100), mind=st.integers(60, 100), restPoints=st.integers(1, 20)
        ),
        gamble=flags,
        toEnergy=st.none() | st.integers(0, 40),
    )
)
def test_rests(fields):
    rest, odds = parse_query("restOdds", fields), run_query("restOdds", **fields)
    taken = Outcomes(rollproof.finish_rest, rest.replace(gamble=False))
    gambled = Outcomes(rollproof.finish_rest, rest.replace(gamble=True))

    def count_points_gained(outcome):
        return outcome.energy_gained + outcome.mind_gained

    assert as_fraction(odds.expected_points_taking) == taken.compute_mean(count_points_gained)
    assert as_fraction(odds.expected_points_gambling) == gambled.compute_mean(count_points_gained)
    assert as_fraction(odds.gamble_won) == gambled.compute_mean(lambda outcome: outcome.gamble_won)


@pytest.mark.parametrize("failed", [0, 1, 2])
def test_waking(failed):
    fields = {"adventurer": {"mind": 0, "wakeAttempts": failed}}
    attempt, odds = parse_query("wakeOdds", fields), run_query("wakeOdds", **fields)

    @cache
    def compute_wake_chance(adventurer):
        if not adventurer.incapacitated:
            return 1
        try:
            outcomes = Outcomes(rollproof.wake_up, attempt.replace(adventurer=adventurer))
        except Refusal:
            return 0
        return outcomes.compute_mean(lambda outcome: compute_wake_chance(outcome.adventurer))

    assert as_fraction(odds.awake) == Outcomes(rollproof.wake_up, attempt).compute_mean(
        lambda outcome: outcome.awake
    )
    assert as_fraction(odds.awake_in_attempts_left) == compute_wake_chance(attempt.adventurer)


@st.composite
def notations(draw):
    dice_terms = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6)), min_size=1, max_size=3)
    text = draw(one_of("", "3", "-7"))
    for count, sides in draw(
        dice_terms.filter(lambda terms: prod(sides**count for count, sides in terms) <= 1300)
    ):
        keep = draw(one_of("", "kh", "kl")) if count > 1 else ""
        count_points_gained = draw(st.integers(1, count - 1)) if keep else ""
        text += f"{draw(one_of('+', '-'))}{count}d{sides}{keep}{count_points_gained}"
    return text


@with_seeded_examples(80)
@given(notations())
def test_notation(notation):
    odds = run_query("rollOdds", notation=notation)
    outcomes = Outcomes(rollproof.roll_dice, parse_query("rollOdds", {"notation": notation}))
    assert as_distribution(odds.totals) == outcomes.get_distribution(lambda outcome: outcome.total)
    assert as_fraction(odds.expected_total) == outcomes.compute_mean(lambda outcome: outcome.total)
