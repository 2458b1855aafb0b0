"""Lenient input coercion, and the errors for input that cannot be coerced."""

import json
import re
from enum import Enum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rollproof import ACTIONS, Refusal, validate
from rollproof.core.rolls import DieName
from rollproof.core.type_info import TypeInfo, get_field_types
from rollproof_service.transports.input.coercion import validate_leniently
from rollproof_service.transports.input.json_parser import parse_json
from tests.helpers.cases import load_cases, parametrize_cases
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.slow_marker import get_example_count
from tests.helpers.strategies import INPUTS

CAST = '{"input": {"caster": {"die": "D8"}, "cost": 3, "label": "Zoë 🎲"}, "dice": {"seed": "s"}}'


@parametrize_cases(load_cases("inputs"))
def test_input_case(server, case):
    response = server.http.post(f"/v1/{case['route']}", content=case["body"].encode())
    if "sameAs" in case:
        canonical = server.post_ok(case["route"], **case["sameAs"])
        assert [response.json()[key] for key in ("rolls", "outcome")] == [
            canonical["rolls"],
            canonical["outcome"],
        ]
    else:
        error = response.json()["errors"][0]
        assert (response.status_code, error["code"]) == (case["status"], case["code"])
        assert case["mentions"] in " ".join([error["message"], *error["field"]])


def randomize_form(type_info, value, rng):
    """Return the canonical `value` in a randomly chosen equivalent form."""
    if isinstance(value, list):
        return [randomize_form(type_info, item, rng) for item in value]
    if isinstance(value, dict):
        fields = {"__typename": "X"} if rng.random() < 0.3 else {}
        for name, field_type in get_field_types(type_info.item_type).items():
            key = rng.choice([name, re.sub("[A-Z]", lambda m: "_" + m[0].lower(), name)])
            if name in value:
                fields[key] = randomize_form(field_type, value[name], rng)
            elif rng.random() < 0.5:
                fields[key] = None
        return fields
    forms = [value]
    if type_info.is_subclass(Enum):
        forms += [f" {value.lower()} ", value.title().replace("_", "-"), value.replace("_", " ")]
    if type_info.is_subclass(DieName) and value != "SPENT":
        forms += [int(value[1:]), float(value[1:]), value[1:], f"1d{value[1:]}"]
    if type_info.item_type is int:
        forms += [float(value), str(value), f" {value:+}.0"]
    if type_info.item_type is bool:
        forms += [str(value), str(value).lower()]
    return rng.choice(forms)


@pytest.mark.parametrize("name", ACTIONS)
@settings(max_examples=get_example_count(40, quick=15))
@given(data=st.data(), rng=st.randoms(use_true_random=True))
def test_coercion_at_any_depth(name, data, rng):
    model = ENDPOINTS[name].arguments
    canonical = {"input": data.draw(INPUTS[name]), "dice": {"faces": [1, 2]}}
    canonical["session"] = {"id": "x", "expectedSequence": 3}
    sent = json.dumps(randomize_form(TypeInfo(model), canonical, rng))
    assert validate_leniently(model, parse_json(sent)) == validate(model, canonical)


DEEP = '{"input": {"targets": [{"combatant": {"customTrack": [{"die": "D6", %s}]}}]}}'
PATH = "input.targets.0.combatant.customTrack.0."


@pytest.mark.parametrize(
    ("fields", "field", "fragment"),
    [
        ('"target": 3, "target": 3', "target", "twice"),
        ('"target": 3, "t\\u0061rget": 4', "target", "twice"),
        ('"target": 3, "targte": null', "targte", "Did you mean target?"),
        ('"target": true', "target", "integer"),
        ('"target": 2.5', "target", "integer"),
        ('"target": 3.0000000000000000001', "target", "integer"),
        ('"target": 1e999999', "target", "integer"),
        ('"target": "٣"', "target", "integer"),
        ('"target": "1_0"', "target", "integer"),
        ('"target": [3]', "target", "integer"),
        ('"target": "\\ud800"', "target", "surrogate"),
        ('"target": 3, "\\udc00\\u001b": 1', "\\udc00\\x1b", "surrogate"),
        ('"target": null', "target", "required"),
    ],
)
def test_error_names_nested_field(fields, field, fragment):
    with pytest.raises(Refusal) as raised:
        validate_leniently(ENDPOINTS["resolveAreaHit"].arguments, parse_json(DEEP % fields))
    assert ".".join(raised.value.field) == PATH + field
    assert fragment in raised.value.message
    assert raised.value.message.isprintable()


@pytest.mark.parametrize(
    ("body", "status", "fragment"),
    [
        (CAST.replace('"cost"', '"lastGasp": true, "last_gasp": false, "cost"'), 400, "twice"),
        (CAST.replace("3", "NaN"), 400, "NaN"),
        (CAST.replace("3", "1" * 5000), 422, "too many digits"),
        (CAST.replace("3", "1e" + "9" * 30), 422, "too many digits"),
        (CAST.replace('"s"', "1e30"), 422, "dice.seed"),
        (CAST.replace('"s"', "true"), 422, "dice.seed"),
        (CAST.replace("D8", "2d8"), 422, "D12"),
        (CAST[:-1], 400, "column"),
        (CAST + CAST, 400, "column"),
        (CAST.replace("🎲", "").encode("cp1252"), 400, "UTF-8"),
        ("[]", 422, "object"),
        ("", 422, "input is required"),
    ],
)
def test_invalid_body_is_rejected(server, body, status, fragment):
    response = server.http.post("/v1/resolve-cast", content=body)
    assert (response.status_code, fragment in response.json()["detail"]) == (status, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
def test_encodings_and_content_types(server, encoding, content_type):
    body = (CAST + "\r\n").encode(encoding)
    response = server.http.post(
        "/v1/resolve-cast", content=body, headers={"Content-Type": content_type}
    )
    assert (
        response.json()["summary"] == server.post_ok("resolve-cast", **json.loads(CAST))["summary"]
    )


@pytest.mark.parametrize("name", ["<script>", "{a}:b", "%s {0} ${x}", "[red]x[/]", '"\\'])
def test_name_stays_text(server, name):
    payload = server.post_ok(
        "roll-dice", input={"notation": "d1", "character": name, "label": name}
    )
    assert payload["summary"] == f"{name}: {name} rolls 1d1: 1."


def test_graphql_enforces_its_types(server):
    query = "mutation ($n: Int!) { resolveCast(input: {caster: {die: D8}, cost: $n}) { summary } }"
    assert "data" not in server.post_graphql(query, n="3")
    assert "errors" not in server.post_graphql(query, n=3.0)
