"""Loading and checking the JSON test cases in tests/fixtures."""

import json
import re

import pytest

from rollproof import ACTIONS
from rollproof.core.versioning import fill_missing_fields
from tests.helpers.external_tools import ROOT


def load_cases(name):
    """Return the parsed content of tests/fixtures/`name`.json."""
    return json.loads((ROOT / "tests" / "fixtures" / f"{name}.json").read_text("utf-8"))


def parametrize_cases(cases):
    """Return a decorator that runs a test once for each of `cases`, passed as `case`."""
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def get_route(operation):
    """Return the REST route of `operation`, such as "roll-dice" for "rollDice"."""
    return re.sub("(?=[A-Z])", "-", operation).lower()


def check_payload(case, payload):
    """Assert that `payload` has the error, or the rolls and outcome fields, that `case` lists."""
    if "error" in case:
        assert [error["code"] for error in payload["errors"]] == [case["error"]]
    else:
        assert payload["rolls"] == case["rolls"]
        # A case written before a field was added expects that field's default.
        expected = fill_missing_fields(ACTIONS[case["operation"]].outcome, case["outcome"])
        checked_fields = case["outcome"].keys()
        assert {key: payload["outcome"][key] for key in checked_fields} == {
            k: expected[k] for k in checked_fields
        }
        assert payload["summary"].isprintable()
