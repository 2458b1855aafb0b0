"""Seeded and scripted dice fixtures. Copy this file into your own project."""

from collections.abc import Callable, Iterator

import pytest

from rollproof import ScriptedDice, SeededDice


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", default="rollproof", help="Change the dice of every seeded test.")


def pytest_report_header(config: pytest.Config) -> str:
    return f"dice: --seed {config.getoption('seed')}"


@pytest.fixture
def dice(request: pytest.FixtureRequest) -> SeededDice:
    """Return dice seeded by the test's name, so that they do not depend on test order."""
    return SeededDice(f"{request.config.getoption('seed')}/{request.node.name}")


@pytest.fixture
def faces() -> Iterator[Callable[..., ScriptedDice]]:
    """Yield a factory: `faces(3, 6)` rolls a 3 and then a 6. An unused face fails the test."""
    scripts: list[ScriptedDice] = []

    def create_dice(*values: int) -> ScriptedDice:
        scripts.append(ScriptedDice(values))
        return scripts[-1]

    yield create_dice
    for scripted_dice in scripts:
        scripted_dice.check_used_up()
