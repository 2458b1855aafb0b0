"""Strategies for arguments that are likely to succeed, since random ones are rarely valid."""

from hypothesis import strategies as st

from rollproof import ACTIONS
from rollproof.receipts.signing import PlayerSigningKey
from rollproof.registry.rulebook import EXAMPLES
from tests.helpers.cases import load_cases
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.session_driver import EVERY_ACTION, MULE, OGRE, PARTY
from tests.helpers.strategies import (
    INPUTS,
    build_dictionaries,
    classes,
    combatants,
    flags,
    names,
    sample_values,
)

ACTION_BY_ODDS_QUERY = {
    "castOdds": "resolveCast",
    "recoveryOdds": "recoverPower",
    "traitOdds": "rollTrait",
    "hitOdds": "resolveHit",
    "areaHitOdds": "resolveAreaHit",
    "healingOdds": "resolveHealing",
    "scenarioOdds": "resolveScenario",
    "restOdds": "finishRest",
    "wakeOdds": "wakeUp",
    "supplyOdds": "useSupply",
    "adjustmentOdds": "adjustSheet",
    "startRestOdds": "startRest",
    "restOvernightOdds": "restOvernight",
}
request_ids = st.uuids().map(str)
_character = sample_values("mira", "belorgt", "goblin", "wolf", "ogre")
_metadata_item = build_dictionaries(
    {"key": sample_values("account"), "value": sample_values("a", "Zoë")}
)
_TOKENS = [
    case["token"]
    for name in ("receipts", "receipts-2", "receipts-3")
    for case in load_cases(name)["cases"]
]

STATELESS_ARGUMENTS = {
    **{
        name: build_dictionaries(
            {"input": strategy}, dice=build_dictionaries({"seed": names}), requestId=request_ids
        )
        for name, strategy in INPUTS.items()
    },
    **{
        odds: build_dictionaries({"input": INPUTS[action]})
        for odds, action in ACTION_BY_ODDS_QUERY.items()
    },
    "rollOdds": build_dictionaries(
        {"input": build_dictionaries({"notation": sample_values("4d6kh3", "d%-2", "9d8kl2+d4")})}
    ),
    "ruleSystems": st.just({}),
    "newCaster": build_dictionaries({}, powerPoints=st.integers(0, 50)),
    "usageTrack": build_dictionaries({"combatant": combatants()}),
    "classTable": build_dictionaries({"characterClass": classes}),
    "newMonster": build_dictionaries(
        {"hitDice": sample_values("4+1", "1/2", "36*")},
        damage=sample_values("1d4/1d4/2d6", "2d4 (x3) or by weapon"),
    ),
    "correctedCharacter": build_dictionaries(
        {
            "input": build_dictionaries(
                {"character": sample_values(*PARTY, MULE, OGRE)},
                name=names,
                combatant=build_dictionaries(
                    {}, level=st.integers(1, 20), wounds=st.integers(0, 4)
                ),
                adventurer=build_dictionaries({}, energy=st.integers(0, 100), incapacitated=flags),
            )
        }
    ),
    "sessions": build_dictionaries(
        {}, first=st.integers(1, 5), after=sample_values("0", "a" * 32), metadata=_metadata_item
    ),
    "commitment": build_dictionaries(
        {"requestIdHash": st.binary(min_size=32, max_size=32).map(bytes.hex)}
    ),
    "verifyReceipt": build_dictionaries(
        {"token": sample_values(*_TOKENS)},
        names=st.lists(build_dictionaries({"id": _character, "name": names}), max_size=3),
    ),
    "openSession": build_dictionaries(
        {
            "input": build_dictionaries(
                {"characters": st.just(PARTY)},
                name=names,
                seed=names,
                metadata=st.lists(_metadata_item, max_size=1),
            )
        }
    ),
}

# The first example drawn is the simplest, so each of these succeeds at least once.
for _name, _example in EXAMPLES.items():
    if _name in STATELESS_ARGUMENTS:
        _has_input = "input" in ENDPOINTS[_name].arguments.model_fields
        STATELESS_ARGUMENTS[_name] = (
            st.just({"input": _example} if _has_input else _example) | STATELESS_ARGUMENTS[_name]
        )

# Overrides that make valid arguments invalid. Other operations get UNKNOWN_SESSION.
INVALID_OVERRIDES = {
    "newCaster": {"powerPoints": -1},
    "usageTrack": {"combatant": {}},
    "classTable": {"level": 0},
    "newMonster": {"hitDice": "varies"},
    "commitment": {"requestIdHash": "x"},
    "verifyReceipt": {"commitment": ""},
    "openSession": {"input": {"name": ""}},
    "sessions": {"first": 0},
    "session": {"id": "unknown"},
    "sessionEntries": {"id": "unknown"},
    "sessionTokens": {"id": "unknown"},
    "sessionThrowers": {"id": "unknown"},
    "correctedCharacter": {"input": {"character": {"id": ""}}},
}
UNKNOWN_SESSION = {"session": {"id": "unknown"}}

_NAME_BY_ROUTE = {endpoint.slug: name for name, endpoint in ENDPOINTS.items()}
FIRST_CALL_SEQUENCE = 10
_keys = st.integers(0, 7).map(lambda n: PlayerSigningKey(bytes([n]) * 32).public_key)
_sequence = st.integers(1, 9)
_INPUTS = {
    **{_NAME_BY_ROUTE[route]: st.just(action) for route, action in EVERY_ACTION},
    "setCharacter": sample_values(*PARTY, MULE, OGRE)
    | build_dictionaries({"id": _character, "combatant": combatants()}, name=names, hidden=flags),
    "removeCharacter": build_dictionaries({"character": _character}),
    "invitePlayer": st.just({"name": "p", "characters": ["mira"], "operations": ["rollDice"]})
    | build_dictionaries(
        {"name": st.just("p"), "characters": st.just([]), "operations": st.just([*ACTIONS])},
        targetsAnyone=flags,
        faces=flags,
    ),
    "revokePlayer": st.just({"name": "p"}),
    "revealEntries": build_dictionaries({"through": _sequence})
    | build_dictionaries({"sequences": st.lists(_sequence, min_size=1, max_size=3)}),
    "revertEntry": build_dictionaries({"sequence": _sequence, "reason": names}),
    "rotateToken": st.just({"role": "VIEWER"}) | st.just({"role": "OWNER"}),
    "closeSession": build_dictionaries({}, reason=names, reveal=flags),
    "registerKey": build_dictionaries({"publicKey": _keys}, replaces=_keys),
    "cancelCall": build_dictionaries(
        {"call": st.integers(FIRST_CALL_SEQUENCE, FIRST_CALL_SEQUENCE + 2), "reason": names}
    ),
    "setTurns": build_dictionaries(
        {"order": st.lists(_character, max_size=3)}, character=_character
    ),
    "endTurn": build_dictionaries({}, character=_character),
    "addNote": build_dictionaries({"text": names}),
    "setHouseRules": st.just({}),
}
_INPUTS["resolveHit"] |= build_dictionaries({"character": _character}, by=_character)
_INPUTS["correctCharacter"] |= build_dictionaries(
    {"character": _character, "reason": names, "hidden": flags}
)
# Few ids, so that some are retried and some are reused.
SESSION_ARGUMENTS = {
    **{
        name: build_dictionaries(
            {"input": strategy},
            requestId=sample_values(*"abcdefgh"),
            **({"secret": flags} if name in ACTIONS else {}),
        )
        for name, strategy in _INPUTS.items()
    },
    **{
        odds: build_dictionaries({"input": _INPUTS[action]})
        for odds, action in ACTION_BY_ODDS_QUERY.items()
    },
    "deleteSession": st.just({}),
    "session": st.just({}),
    "sessionTokens": st.just({}),
    "sessionThrowers": st.just({}),
    "throwDice": st.just({"input": {"call": 1}, "signature": "A" * 86}),
    "sessionEntries": build_dictionaries({}, after=st.integers(-1, 5), first=st.integers(1, 5)),
}
