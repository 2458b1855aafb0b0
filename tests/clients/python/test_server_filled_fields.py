"""The client accepts a field from the server only where the field's `Implied` mark allows it."""

from typing import Annotated

import pytest

from rollproof import Model
from rollproof.core.type_info import Implied
from rollproof_client.verification import _adopt_server_filled_fields


class LevelInput(Model):
    level: Annotated[int | None, Implied(when={"level": 0})] = None
    row: Annotated[int | None, Implied(when={"row": None})] = None


@pytest.mark.parametrize(("field", "expected_paths"), [("level", []), ("row", [("row",)])])
def test_mark_applies_under_its_condition(field, expected_paths):
    sent = {"level": None, "row": None}
    assert [*_adopt_server_filled_fields(LevelInput, sent, sent | {field: 9}, ())] == expected_paths
