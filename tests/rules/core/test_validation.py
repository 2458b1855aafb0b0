"""Validation messages name the value received, unless it may be a secret."""

from typing import Annotated

import pytest

import rollproof as rp

SECRET = "hunter2"


class Credentials(rp.Model):
    value: rp.Name | None = None


class Request(rp.Model):
    size: Annotated[rp.Whole, rp.Field(ge=1, le=10)] = 1
    flag: rp.Flag = False
    name: rp.Name | None = None
    die: rp.PowerDie | None = None
    sizes: Annotated[tuple[rp.Whole, ...], rp.Field(max_length=2)] = ()
    session: Credentials | None = None
    owner_token: rp.Name | None = None
    api_key: Credentials | None = None
    seed: rp.Name | None = None


def get_error_message(fields):
    with pytest.raises(rp.Refusal) as raised:
        rp.validate(Request, fields, "input")
    return str(raised.value)


@pytest.mark.parametrize(
    ("fields", "expected_suffix"),
    [
        ({"size": 1200}, "input.size is over the limit: use 10 or less, got 1,200."),
        ({"size": 0}, "input.size must be 1 or more, got 0."),
        ({"size": -(10**5000)}, "got a number of over 18 digits."),
        ({"size": 2.5}, "input.size must be an integer, got 2.5."),
        ({"size": True}, "got true."),
        ({"size": None}, "got null."),
        ({"size": "x" * 9000}, f'got "{"x" * 60}...".'),
        ({"flag": "yes"}, 'input.flag must be true or false, got "yes".'),
        ({"name": "a\n\x1b"}, r'got "a\n\x1b".'),
        ({"name": ""}, "input.name needs at least 1 character, got 0."),
        ({"name": "x" * 101}, "input.name is over the limit of 100 characters, got 101."),
        ({"die": "D7"}, 'got "D7".'),
        ({"sizes": [1, 2, 3]}, "input.sizes is over the limit of 2 items, got 3."),
        ({"sizes": {}}, "input.sizes must be a list, got an object."),
    ],
)
def test_message_names_received_value(fields, expected_suffix):
    assert get_error_message(fields).endswith(expected_suffix)


@pytest.mark.parametrize(
    "fields",
    [
        {"ownerToken": f"{SECRET}\n"},
        {"ownerToken": SECRET * 20},
        {"ownerToken": [SECRET]},
        {"seed": f"{SECRET}\n"},
        {"seed": 271828},
        {"apiKey": {"value": f"{SECRET}\n"}},
        {"session": SECRET},
        {"size": {"token": SECRET}},
        {"misspelt": SECRET},
    ],
)
def test_message_omits_secret(fields):
    message = get_error_message(fields)
    assert SECRET not in message
    assert "271" not in message
