"""The pytest plug-in that deselects slow tests unless --slow is passed."""

from collections import Counter

import pytest

SLOW_FIXTURES = {"browser", "built_image"}
SLOW_STORES = {"redis", "cluster"}
deselected_counts = Counter()
slow_enabled = False


def get_example_count(full, *, quick):
    """Return a property test's number of examples: `full` with --slow, and otherwise `quick`."""
    return full if slow_enabled else quick


def pytest_addoption(parser):
    parser.addoption(
        "--slow",
        action="store_true",
        help="also run the slow tests: image, installs, Redis, faults, browser and long fuzzing",
    )


def pytest_configure(config):
    global slow_enabled
    slow_enabled = config.getoption("slow")


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    on_redis = any(isinstance(value, str) and value in SLOW_STORES for value in parameters)
    if on_redis or SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)  # After -k and -m, so that only selected tests are counted.
def pytest_collection_modifyitems(config, items):
    if slow_enabled:
        # Start the tests that wait on timers first, so that they overlap with the others.
        items.sort(key=lambda item: not item.get_closest_marker("waits"))
        return
    slow_items = [item for item in items if item.get_closest_marker("slow")]
    items[:] = [item for item in items if not item.get_closest_marker("slow")]
    config.hook.pytest_deselected(items=slow_items)
    getattr(config, "workeroutput", deselected_counts)["slow"] = len(slow_items)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Record a worker's count.

    Under xdist only the workers collect, and each collects every test.
    """
    count = getattr(node, "workeroutput", {}).get("slow", 0)
    deselected_counts["slow"] = max(deselected_counts["slow"], count)


def pytest_terminal_summary(terminalreporter):
    if count := deselected_counts["slow"]:
        terminalreporter.line(f"Slow tests left out: {count}. Add --slow to run them.", yellow=True)
