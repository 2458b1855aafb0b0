"""A program written against the last release keeps working, and a seed keeps its dice."""

import re
import runpy
from collections import Counter

import pytest
from hypothesis import given, settings

from rollproof.receipts.replay import find_first_differing_path
from tests.compatibility.releases import COMPATIBILITY_DIRECTORY, CURRENT
from tests.helpers.node_process import NodeProcess
from tests.helpers.session_driver import SessionDriver

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

SHEET_LIMIT_ERROR = {"error_code": "LIMIT_EXCEEDED", "field": ["input", "notation"]}

RENAMED_MEMBERS = {
    "Action.needs_current_rule",
    "AreaHitInput.needs_current_rule",
    "Chances.rows",
    "Combatant.in_condition",
    "FactorInput.used",
    "Formula.counts_successes",
    "Formula.dice",
    "Formula.doubt",
    "Formula.tidy",
    "HitInput.earlier_saves",
    "HitInput.needs_current_rule",
    "KeySet.signed",
    "Model.of_sound",
    "Pack.find",
    "Refusal.of",
    "RollInput.needs_current_rule",
    "Rulebook.system_of",
    "ScenarioInput.every_factor",
}
"""Renamed or removed members of exported classes, which the release never documented."""
RENAMED_PARAMETERS = {
    "AsyncSession": {"member": "core"},
    "Formula": {"part": "expression", "doubt": "ambiguity"},
    "HitInput.check_fields": {"place": "path"},
    "Session": {"member": "core"},
}
"""The new parameter names of constructors and methods whose calls the release never documented."""
HOMONYMS = {"Exact.of", "def of", "self.of", "`dice`", "def dice"}
"""Documented names that are spelled like a renamed member: `Exact.of`, a method of the example
mobile_backend/raids.py, the `dice` argument, and a fixture of the example harness."""


def is_compatible(new, old):
    """Return True if every call that is valid for `old` parameters means the same for `new`."""
    if old is None or new is None:
        return old is None
    remaining = {name: (index, kind, default) for index, (name, kind, default) in enumerate(new)}
    for index, (name, kind, default) in enumerate(old):
        if name not in remaining:
            return False
        new_index, new_kind, new_default = remaining.pop(name)
        is_widened = new_kind == "POSITIONAL_OR_KEYWORD" and not kind.startswith("VAR")
        is_moved = kind in POSITIONAL and new_index != index
        if is_moved or not (new_kind == kind or is_widened) or default not in (None, new_default):
            return False
    return all(
        default is not None or kind.startswith("VAR") for _, kind, default in remaining.values()
    )


A, B = ["a", "POSITIONAL_OR_KEYWORD", None], ["b", "POSITIONAL_OR_KEYWORD", "1"]


@pytest.mark.parametrize(
    "new",
    [
        None,
        [A],
        [B, A],
        [A, ["b", "KEYWORD_ONLY", "1"]],
        [A, ["b", "POSITIONAL_OR_KEYWORD", "2"]],
        [A, ["b", "POSITIONAL_OR_KEYWORD", None]],
        [A, B, ["c", "KEYWORD_ONLY", None]],
    ],
)
def test_incompatible_signature_is_detected(new):
    assert is_compatible([A, B, ["c", "KEYWORD_ONLY", "1"]], [A, B])
    assert not is_compatible(new, [A, B])


@pytest.mark.slow
def test_public_names_accept_released_arguments(latest_release):
    names = latest_release.run_probe("list_public_names")
    old = latest_release.run_probe("get_signatures", names)
    new = CURRENT.run_probe("get_signatures", names)
    assert len(old) == len(names) > 200
    missing = {name.partition(":")[2] for name in names if name not in new}
    assert missing == RENAMED_MEMBERS
    for name in new:
        if renames := RENAMED_PARAMETERS.get(name.partition(":")[2]):
            old[name] = [
                [renames.get(parameter, parameter), *rest] for parameter, *rest in old[name]
            ]
    assert {name: new[name] for name in new if not is_compatible(new[name], old[name])} == {}


@pytest.fixture(scope="module")
def released_docs(latest_release):
    """The text of the release's docs, READMEs and examples."""
    source = latest_release.source
    paths = {*source.glob("README.md"), *source.glob("clients/*/README.md")}
    paths |= {*source.glob("docs/**/*.md"), *source.glob("examples/**/*.md")}
    paths |= {*source.glob("examples/**/*.py")}
    return "\n".join(path.read_text("utf-8") for path in sorted(paths))


def find_member_uses(member, text):
    """Return each attribute access, definition and code span of `member` in `text`."""
    pattern = rf"[\w)\]]+\.{member}\b|\bdef {member}\b|`\.?{member}[`(]"
    return set(re.findall(pattern, text))


@pytest.mark.slow
def test_renamed_members_were_undocumented(released_docs):
    assert find_member_uses("from_jwks", released_docs) >= {"KeySet.from_jwks"}
    uses = set()
    for name in RENAMED_MEMBERS:
        _, member = name.split(".")  # A top-level name has no dot, and may not be listed.
        uses |= find_member_uses(member, released_docs)
    assert uses == HOMONYMS


@pytest.mark.slow
def test_renamed_parameters_were_undocumented(released_docs):
    for name, renames in RENAMED_PARAMETERS.items():
        function_name = name.rpartition(".")[2]
        assert not re.search(rf"\b{function_name}\(", released_docs), name
        for parameter in renames:
            assert not re.search(rf"\b{parameter}=", released_docs), (name, parameter)


@pytest.mark.slow
def test_commands_keep_their_flags(latest_release):
    old, new = latest_release.run_probe("list_commands"), CURRENT.run_probe("list_commands")
    assert "--keys" in old["verify"]
    for name, flags in old.items():
        assert flags.keys() <= new[name].keys(), name
        assert all(flags.get(flag) for flag, required in new[name].items() if required), name


@pytest.mark.slow
def test_released_routes_exist(latest_release_server, server):
    old, new = (
        target.http.get("/openapi.json").json()["paths"]
        for target in (latest_release_server, server)
    )
    assert len(old) > 30
    assert [path for path in old if not old[path].keys() <= new.get(path, {}).keys()] == []
    pages = ["/", "/verify", "/docs", "/graphql", "/static/rollproof-verify.js"]
    for path in [*pages, "/.well-known/jwks.json", "/healthz", "/readyz", "/metrics"]:
        old_response, new_response = (
            target.http.get(path, headers={"Accept": "text/html"})
            for target in (latest_release_server, server)
        )
        assert (old_response.status_code, new_response.status_code) == (200, 200), path
        assert old_response.headers["content-type"] == new_response.headers["content-type"], path


@pytest.mark.slow
def test_metrics_keep_their_labels(latest_release_server, server):
    def list_metric_series(target):
        SessionDriver(target).send("resolve-cast", {"character": "mira", "cost": 99})
        lines = re.findall(r"^(rollproof_\w+)(\S*)", target.http.get("/metrics").text, re.MULTILINE)
        return {(name, *sorted(re.findall(r'(\w+)="', labels))) for name, labels in lines}

    old = list_metric_series(latest_release_server)
    assert ("rollproof_refusals_total", "code") in old
    assert old - list_metric_series(server) == set()


@pytest.mark.slow
def test_browser_module_keeps_exports(latest_release_server, tmp_path):
    def list_exports(source=None):
        with NodeProcess(tmp_path, source) as node:
            return set(node.run("Object.keys(m)", None))

    old = latest_release_server.http.get("/static/rollproof-verify.js").content
    assert {"verifyLog"} < list_exports(old) <= list_exports()


@pytest.mark.slow
def test_schema_copy_matches_release(latest_release):
    assert (COMPATIBILITY_DIRECTORY / "schema-0.3.0.graphql").read_text() == (
        latest_release.source / "schema.graphql"
    ).read_text()


def draw_examples(strategy):
    values = []
    settings(max_examples=150)(given(strategy)(lambda value: values.append(value)))()
    return values


@pytest.mark.slow
@pytest.mark.parametrize("release_fixture", ["released", "latest_release"])
def test_seed_keeps_dice_and_summary(release_fixture, request):
    release = request.getfixturevalue(release_fixture)
    inputs = runpy.run_path(release.source / "tests/support/strategies.py")["INPUTS"]
    actions = [
        [name, action, f"{name}/{index}"]
        for name, strategy in inputs.items()
        for index, action in enumerate(draw_examples(strategy))
    ]
    old, new = (
        release.run_probe("play_actions", actions),
        CURRENT.run_probe("play_actions", actions),
    )
    compared_counts = Counter()
    for action, old_result, new_result in zip(actions, old, new, strict=True):
        # Release 0.3.0 rejected some input that the releases before and after it accept.
        stricter_result = old_result if release_fixture == "latest_release" else new_result
        # Version 2 of `sheets` clamps the change that release 0.3.0 rejected for its size.
        is_clamped = action[0] == "adjustSheet" and old_result == SHEET_LIMIT_ERROR
        if stricter_result.get("error_code") != "INVALID_INPUT" and not is_clamped:
            assert find_first_differing_path(old_result, new_result, ("result",)) is None, (
                action,
                old_result,
                new_result,
            )
            compared_counts[action[0]] += "outcome" in old_result
    assert {name for name, count in compared_counts.items() if count >= 10} == inputs.keys()
