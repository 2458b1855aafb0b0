"""Hypothesis strategies for valid JSON inputs of every action."""

from hypothesis import strategies as st

from rollproof import Combatant, validate

POWER_DICE = ["SPENT", "D4", "D6", "D8", "D10", "D12"]

names = st.sampled_from(["Mira", "<script>", "{a}:b", "Zoë 🎲", "%s", "x" * 100])
numbers = st.integers(-20, 60) | st.integers(-1000, 1000)
flags = st.booleans()


def sample_values(*values):
    """Return a strategy that samples from `values`."""
    return st.sampled_from(values)


def build_dictionaries(required, **optional):
    """Return a strategy for dictionaries with the `required` keys and any of the `optional`."""
    return st.fixed_dictionaries(required, optional=optional)


@st.composite
def casters(draw):
    max_index = draw(st.integers(1, 5))
    return {
        "die": POWER_DICE[draw(st.integers(0, max_index))],
        "maxDie": POWER_DICE[max_index],
        "recharge": draw(sample_values("NORMAL", "RAPID", "IMPROVED_RAPID")),
        "minutesBanked": draw(st.integers(0, 59)),
    }


steps = sample_values(2, 4, 6, 8, 10, 12, 20).flatmap(
    lambda sides: build_dictionaries({"die": st.just(f"D{sides}"), "target": st.integers(2, sides)})
)
classes = sample_values("FIGHTER", "CLERIC", "THIEF", "MAGIC_USER", "MONSTER")


@st.composite
def combatants(draw):
    by_class = {"characterClass": classes, "level": st.integers(1, 20)}
    state = draw(
        build_dictionaries(by_class, levelBump=st.integers(0, 19), fortitudeDie=flags)
        | build_dictionaries(
            {"customTrack": st.lists(steps, min_size=1, max_size=20)}, fortitudeDie=flags
        )
    )
    track = validate(Combatant, state).track
    state["wounds"] = draw(st.integers(0, len(track)))
    for step in track[state["wounds"] :][:1]:
        state["targetShift"] = draw(st.integers(2, step.die.sides)) - step.target
    state["maxConPoints"] = draw(st.integers(0, 2))
    return state | {"conPoints": draw(st.integers(0, state["maxConPoints"]))}


pool = st.integers(1, 100)
awake = build_dictionaries({}, play=st.integers(0, 100) | st.integers(0, 4), energy=pool, mind=pool)
resting = build_dictionaries({"restPoints": st.integers(1, 20)}, energy=pool, mind=pool)
incapacitated = build_dictionaries(
    {"incapacitated": st.just(True)},
    energy=sample_values(0, 50),
    mind=sample_values(0, 50),
    wakeAttempts=st.integers(0, 3),
)

trait_dice = sample_values(*POWER_DICE[1:])
trait_options = {
    "modifier": numbers,
    "targetNumber": numbers,
    "wildCard": flags,
    "wildDie": trait_dice,
    "edition": sample_values("DELUXE", "ADVENTURE"),
    "bennies": st.integers(0, 10),
}
skills = build_dictionaries(
    {"die": trait_dice}, edge=sample_values("WIZARD", "CHANNELING"), **trait_options
)
hit_options = {
    "character": names,
    "by": names,
    "label": names,
    "wear": flags,
    "spendConPoints": flags,
}
hits = build_dictionaries(
    {"combatant": combatants()}, hits=st.integers(1, 100), **hit_options
) | build_dictionaries(
    {
        "combatant": combatants(),
        "damage": sample_values("6d6", "2-12", "1d8+3", "4d6kh3-1d4", "1d6+1 (sword)"),
    },
    **hit_options,
)
factors = st.lists(
    build_dictionaries(
        {"name": names},
        pool=sample_values("ENERGY", "MIND"),
        rating=numbers,
        skill=build_dictionaries({"name": names, "rating": numbers}),
    ),
    min_size=1,
    max_size=4,
)
checks = build_dictionaries({"chance": numbers}) | build_dictionaries({"passed": flags})
kinds = sample_values(
    "COMBAT", "DEFEND", "ESCAPE", "PHYSICAL", "CONFRONT", "SOCIAL", "STUDY", "MAGIC"
)
lead = {"adventurer": awake, "kind": kinds}
scenario_options = {
    "character": names,
    "assistants": st.lists(
        build_dictionaries({"adventurer": awake, "factors": factors}), max_size=3
    ),
    "riskPlay": flags,
    "energyLossOnFailure": st.integers(0, 100),
}
megaspells = st.lists(build_dictionaries({"name": names}, check=checks), min_size=1, max_size=5)


@st.composite
def dice_terms(draw):
    count, sides = draw(st.integers(1, 30)), draw(sample_values(2, 6, 20, 1000, "%"))
    keep = draw(sample_values("", "kh", "kl", f"kh{draw(st.integers(1, count))}"))
    return f"{count}d{sides}{draw(sample_values('', '!'))}{keep}"


notations = st.tuples(
    dice_terms(), sample_values("+", " - "), dice_terms() | sample_values("0", "7", "1000")
).map("".join) | sample_values(
    "{1d8x,1d6x}kh[trait]", "floor(4d6ro1dl1/2) # Half", "4dF+-1", "(2+1)d6min2*10"
)
variables = st.lists(
    build_dictionaries({"name": st.just("mod"), "value": numbers}), min_size=1, max_size=1
)
sheets = build_dictionaries({"values": variables})


@st.composite
def supply_uses(draw):
    supply = build_dictionaries({"name": names, "die": sample_values("D20", *POWER_DICE)})
    supplies = draw(st.lists(supply, min_size=1, max_size=4, unique_by=lambda item: item["name"]))
    options = draw(build_dictionaries({}, character=names, label=names, uses=st.integers(1, 100)))
    return {
        "pack": {"supplies": supplies},
        "supply": draw(sample_values(*supplies))["name"],
        **options,
    }


INPUTS = {
    "resolveCast": build_dictionaries(
        {"caster": casters(), "cost": st.integers(0, 12) | st.integers(0, 100)},
        character=names,
        purpose=sample_values("POWER", "MAINTAIN", "EDGE"),
        lastGasp=flags,
        skill=skills,
    ),
    "recoverPower": build_dictionaries(
        {"caster": casters(), "minutes": st.integers(0, 10_080)}, label=names
    ),
    "rollTrait": build_dictionaries(
        {"die": trait_dice}, character=names, label=names, **trait_options
    ),
    "resolveHit": hits,
    "resolveAreaHit": build_dictionaries(
        {"targets": st.lists(hits, min_size=1, max_size=4)}, by=names, label=names
    ),
    "resolveHealing": build_dictionaries(
        {"combatant": combatants()},
        method=sample_values("ROLL", "STEP", "FULL"),
        hitDice=st.integers(1, 100),
        consolation=flags,
        by=names,
        label=names,
    ),
    "resolveScenario": build_dictionaries(
        lead | {"factors": factors}, check=checks, **scenario_options
    )
    | build_dictionaries(
        lead | {"megaspell": megaspells},
        factors=factors,
        botchCost=sample_values("HIGHEST_COMPLETED", "ALL_COMPLETED"),
        **scenario_options,
    ),
    "startRest": build_dictionaries({"adventurer": awake | resting}, label=names),
    "finishRest": build_dictionaries(
        {"adventurer": resting | awake}, gamble=flags, toEnergy=st.integers(0, 100), label=names
    ),
    "wakeUp": build_dictionaries({"adventurer": incapacitated | awake}, label=names),
    "restOvernight": build_dictionaries(
        {"adventurer": awake | resting | incapacitated}, label=names
    ),
    "adjustSheet": build_dictionaries(
        {
            "sheet": sheets,
            "name": st.just("mod"),
            "notation": notations | sample_values("-3", "@mod"),
        },
        character=names,
        by=names,
        bySheet=sheets,
    ),
    "useSupply": supply_uses(),
    "rollDice": build_dictionaries({"notation": notations}, character=names, label=names)
    | build_dictionaries(
        {"notation": sample_values("1d20+@mod", "2d6*@mod"), "variables": variables}
    )
    | build_dictionaries(
        {"notation": sample_values("1d20+@mod", "5d10xcs>=8"), "sheet": sheets}, against=numbers
    ),
}
