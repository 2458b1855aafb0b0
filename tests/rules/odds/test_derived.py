"""`chances`, `repeat` and derived odds, which are computed by running a rule."""

import time
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rollproof as rp
from benchmarks import duel
from examples.custom_system.rollproof_low_tide import LOW_TIDE, RiskInput, take_risk
from rollproof_service.api.service import compute_derived_odds
from rollproof_service.request_context import RequestContext
from tests.rules.odds.queries import as_distribution, run_query, with_seeded_examples

DIE = rp.RollPurpose.DICE


def play_craps_turn(point, dice):
    total = dice.total(2, 6, DIE)
    if point is None:
        return {7: "won", 11: "won", 2: "lost", 3: "lost", 12: "lost"}.get(total, total)
    return {point: "won", 7: "lost"}.get(total, point)


def test_craps():
    game = rp.repeat(play_craps_turn, start=None, until=lambda state: state in ("won", "lost"))
    assert game.ends == {"won": Fraction(244, 495), "lost": Fraction(251, 495)}
    assert game.mean_turns == Fraction(557, 165)
    assert game.turns(2) == [0, Fraction(1, 3), Fraction(61, 324)]
    assert game.after(1)[4] == Fraction(1, 12) and game.after(2).cut_off == 0


def build_gamblers_ruin(start, **limits):
    def bet(purse, dice):
        return purse + (1 if dice.reaches(3, 2, DIE) else -1)

    return rp.repeat(bet, start=start, until=lambda purse: purse in (0, 12), **limits)


@pytest.mark.parametrize("purse", [0, 1, 5, 11])
def test_cyclic_game(purse):
    wins = (1 - Fraction(1, 2**purse)) / (1 - Fraction(1, 2**12))
    assert build_gamblers_ruin(purse).ends.get(12, 0) == wins
    assert build_gamblers_ruin(purse).mean_turns == 3 * (12 * wins - purse)


@with_seeded_examples(40)
@given(st.lists(st.lists(st.integers(0, 7), min_size=3, max_size=3), min_size=6, max_size=6))
def test_solution_matches_iteration(moves):
    def turn(state, dice):
        return [*moves[state], 6][dice.roll(4, DIE) - 1]

    game = rp.repeat(turn, start=0, until=lambda state: state > 5)
    final_states = game.after(120)
    assert all(abs(final_states[end] - chance) < 1e-12 for end, chance in game.ends.items())
    assert (
        abs(sum(n * chance for n, chance in enumerate(game.turns(120))) - game.mean_turns) < 1e-10
    )


def test_duel_matches_icepool():
    assert duel.build_duel().turns(30) == duel.solve_rounds_with_icepool(30)
    assert (
        duel.build_duel().ends.map(duel.has_fighter_won)[True]
        == duel.solve_win_chance_with_icepool()
    )


@pytest.mark.parametrize("budget", [200_000, 5], ids=["from transitions", "by simulation"])
def test_samples_are_seeded_and_unbiased(budget):
    games = build_gamblers_ruin(2, budget=budget).sample(3_000, seed="a")
    assert games == build_gamblers_ruin(2, budget=budget).sample(3_000, seed="a")
    assert games != build_gamblers_ruin(2, budget=budget).sample(3_000, seed="b")
    assert abs(Counter(games)[0, 2] / 3_000 - 1 / 9) < 0.02
    assert abs(sum(turns for _, turns in games) / 3_000 - build_gamblers_ruin(2).mean_turns) < 1


@pytest.mark.parametrize(
    "branch",
    [
        lambda dice: dice.successes(4, 6, 5, DIE),
        lambda dice: dice.successes(2, 6, 9, DIE),
        lambda dice: dice.reaches(20, 9, DIE),
        lambda dice: dice.total(3, 4, DIE),
        lambda dice: dice.pool(4, 4, DIE),
        lambda dice: dice.pool(0, 4, DIE),
        lambda dice: dice.merged(lambda n, inner: inner.total(n, 3, DIE) // 2, 3),
    ],
)
def test_merged_branch_keeps_distribution(branch):
    class UnmergedDice(rp.Dice):
        def __init__(self, dice):
            super().__init__()
            self.dice = dice

        def next_face(self, sides, purpose):
            return self.dice.roll(sides, purpose)

    assert rp.chances(branch) == rp.chances(lambda dice: branch(UnmergedDice(dice)))


def test_merged_branch_runs_once_per_result():
    run_counts = []
    rp.chances(lambda dice: dice.successes(40, 10, 8, DIE), progress=run_counts.append)
    assert run_counts[-1] == 41


@pytest.mark.parametrize(
    "total",
    [
        lambda dice: sum(dice.explode(6, DIE, 0)),
        lambda dice: rp.roll_dice(rp.RollInput(notation="1d6!"), dice).total,
        lambda dice: dice.merged(lambda inner: sum(inner.explode(6, DIE, 0))),
    ],
)
def test_explosion_stops_at_depth(total):
    odds = rp.chances(total, depth=2)
    assert (max(odds), odds[7], odds.cut_off) == (17, Fraction(1, 36), Fraction(1, 216))


def reject_turn(state, dice):
    raise rp.invalid("No spells are left.")


def reject_after_roll(dice):
    dice.roll(2, DIE)
    reject_turn(None, dice)


def is_never_final(state):
    return False


def roll_until_six(dice):
    while dice.roll(6, DIE) < 6:
        pass


CALLS = count()
FAILING_CALLS = {
    "not pure": lambda: rp.chances(lambda dice: dice.roll(2, DIE) + next(CALLS)),
    "is not pure": lambda: rp.chances(lambda dice: dice.roll(2 + next(CALLS), DIE) > 0),
    r"\[1\] cannot be counted": lambda: rp.chances(lambda dice: [dice.roll(2, DIE)]),
    "{} cannot be counted": lambda: rp.repeat(play_craps_turn, start={}, until=bool),
    "refused after its first die": lambda: rp.chances(reject_after_roll),
    "from 3. No spells are left. If": lambda: (
        rp.repeat(reject_turn, start=3, until=is_never_final).ends
    ),
    "may never end: no turns": lambda: (
        rp.repeat(play_craps_turn, start=4, until=is_never_final).mean_turns
    ),
    "from 'lost' to": lambda: rp.repeat(
        lambda state, dice: state if state == "lost" else play_craps_turn(state, dice),
        start=4,
        until={"won": 1}.get,
    ).sample(1, seed="a"),
    "over 10,000 turns": lambda: rp.repeat(
        lambda state, dice: state + 1, start=0, until=is_never_final, budget=50
    ).sample(1, seed="a"),
    "over 1,000 dice": lambda: rp.chances(roll_until_six),
    "budget of 200,000 runs": lambda: rp.chances(lambda dice: dice.pool(99, 20, DIE)),
}


@pytest.mark.parametrize("message", FAILING_CALLS)
def test_error_names_cause(message):
    with pytest.raises(rp.Refusal, match=message):
        FAILING_CALLS[message]()


def test_infeasible_search_stops_early():
    run_counts = []
    with pytest.raises(rp.Refusal, match="or sample"):
        rp.chances(
            lambda dice: sum(dice.roll(20, DIE) for _ in range(30)), progress=run_counts.append
        )
    assert run_counts[-1] < 200_000 / 100


def test_results_render_as_charts():
    odds = rp.chances(lambda dice: "<b>" if dice.reaches(4, 4, DIE) else "miss")
    assert str(odds).splitlines() == [" <b>  25.00% " + "█" * 13, "miss  75.00% " + "█" * 40]
    assert "&lt;b&gt;" in odds._repr_html_() and "<b>" not in odds._repr_html_()
    assert odds.to_pandas().to_dict("list")["chance"] == [0.25, 0.75]
    assert str(build_gamblers_ruin(1).turns(1)).splitlines()[-1].startswith("more  66.67%")


def test_action_gets_derived_odds(server):
    (points,) = server.post_ok("start-rest-odds", input={"adventurer": {}})["facts"]
    assert (points["field"], points["mean"]["fraction"]) == (["adventurer", "restPoints"], "21/2")
    assert [row["value"] for row in points["chances"]] == [str(n) for n in range(1, 21)]
    rejected = server.post_rest("start-rest-odds", input={"adventurer": {"energy": 0}})
    assert rejected.json()["errors"][0]["code"] == "INCAPACITATED"


RISK = RiskInput(smuggler={}, approach="FORCE", job={"clock": {"filled": 5}})


def test_plugin_derived_odds():
    facts = rp.derived_odds(RISK, rp.Rulebook(LOW_TIDE)).facts
    assert {fact.field: [str(row.chance) for row in fact.chances] for fact in facts} == {
        ("smuggler", "stress"): ["5/9", "4/9"],
        ("job", "clock", "filled"): ["4/9", "5/9"],
        ("hits",): ["4/9", "4/9", "1/9"],
    }


def test_service_stops_slow_rule(monkeypatch):
    seconds = count()
    monkeypatch.setattr(time, "thread_time", lambda: next(seconds) / 20)
    with pytest.raises(rp.Refusal, match="too slow"):
        compute_derived_odds(LOW_TIDE.actions[0], RISK, RequestContext())


def test_service_limits_path_count():
    def roll_many_dice(risk, dice):
        [dice.roll(6, DIE) for _ in range(9)]
        return take_risk(risk, dice)

    with pytest.raises(rp.Refusal, match="budget of 1,333 runs"):
        compute_derived_odds(
            replace(LOW_TIDE.actions[0], resolve=roll_many_dice), RISK, RequestContext()
        )


@pytest.mark.parametrize("options", [{}, {"wear": True}])
def test_hits_to_fall_match_rule(options):
    start = rp.Combatant(character_class="FIGHTER", level=7, con_points=1)

    def hit(combatant, dice):
        return rp.resolve_hit(rp.HitInput(combatant=combatant, **options), dice).combatant

    odds = rp.hit_odds(rp.HitInput(combatant=start, **options))
    game = rp.repeat(hit, start=start, until=lambda state: state.out)
    rows = {row.count: row.chance.as_fraction() for row in odds.hits_to_fall}
    assert rows == {hits: chance for hits, chance in enumerate(game.turns(max(rows))) if chance}
    assert odds.more_hits_to_fall.as_fraction() == 1 - sum(rows.values()) < Fraction(1, 10_000)
    assert odds.expected_hits_to_fall.as_fraction() == game.mean_turns


@pytest.mark.parametrize("test", ["=3", ">=3", "<=2"])
@pytest.mark.parametrize("dice", ["3d4", "3d4r1", "2d4xo", "4d4kh2", "4d4kl3", "3d4r4dh1"])
def test_success_count_matches_rule(dice, test):
    roll = rp.RollInput(notation=f"{dice}cs{test}", dialect="FOUNDRY")
    expected = rp.chances(lambda dice: rp.roll_dice(roll, dice).total)
    assert as_distribution(rp.roll_odds(roll).totals) == expected


@with_seeded_examples(20)
@given(st.sampled_from(["-2d4", "1d6*@hp", "3", "2d4kh1-9"]), st.integers(-3, 9))
def test_adjustment_odds_match_rule(notation, hp):
    fields = {"sheet": {"hp": hp}, "bySheet": {"hp": 2}, "name": "hp", "notation": notation}
    expected = rp.chances(lambda dice: rp.adjust_sheet(rp.AdjustmentInput(**fields), dice).value)
    odds = run_query("adjustmentOdds", **fields)
    assert (as_distribution(odds.values), odds.expected_value.as_fraction()) == (
        expected,
        expected.mean,
    )
    assert odds.zero_or_less.as_fraction() == expected.map(lambda value: value <= 0).get(True, 0)
