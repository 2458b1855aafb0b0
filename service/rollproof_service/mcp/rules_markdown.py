"""Each game's rules as Markdown."""

from collections.abc import Mapping
from inspect import getdoc
from pathlib import Path

from rollproof.core.models import Model
from rollproof.core.rule_system import RuleSystem
from rollproof.core.type_info import iter_fields
from rollproof.registry.rulebook import BUILT_IN, Rulebook
from rollproof_service.mcp.results import get_action_tool_name

# A wheel has its own copy of the pages.
_PACKAGED_PAGES = Path(__file__).with_name("games")
PAGES_DIRECTORY = (
    _PACKAGED_PAGES if _PACKAGED_PAGES.is_dir() else Path(__file__).parents[3] / "docs/games"
)


def get_systems_with_actions(rulebook: Rulebook) -> Mapping[str, RuleSystem]:
    """Return the rule systems of `rulebook` that have actions, by id."""
    return {system_id: system for system_id, system in rulebook.systems.items() if system.actions}


def read_rules_markdown(system: RuleSystem) -> str:
    """Return the docs page of a built-in `system`, or a page made from a plug-in's docstrings."""
    if system.id in BUILT_IN.systems:
        return (PAGES_DIRECTORY / f"{system.id}.md").read_text("utf-8")
    parts = [f"# {system.title or system.id}"]
    for name, type_info in system.states.items():
        parts += [
            f"## The state `{name}`",
            type_info.item_type.__doc__,
            _format_fields(type_info.item_type),
        ]
    for action in system.actions:
        parts += [f"## {get_action_tool_name(action.name)}", getdoc(action.resolve) or ""]
        parts += ["Input:", _format_fields(action.input)]
        parts += ["Outcome:", _format_fields(action.outcome)]
    return "\n\n".join(filter(None, parts))


def _format_fields(model: type[Model]) -> str:
    return "\n".join(
        f"- `{name}`: {field.description or ''}" for name, field, _ in iter_fields(model)
    )
