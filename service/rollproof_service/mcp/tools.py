"""Builds the tools from the rulebook: one for each action, and a few for the session."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from inspect import getdoc
from typing import Any, NamedTuple

from pydantic import Field
from pydantic.alias_generators import to_snake

from rollproof.core.character_slots import make_states_optional
from rollproof.core.errors import invalid
from rollproof.core.models import Flag, Json, Model, Name
from rollproof.core.rule_system import Operation, Question
from rollproof.core.text import listing
from rollproof.core.type_info import derive_model, get_field_types, iter_fields
from rollproof.core.validation import validate
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import ADD_NOTE, INVITE_PLAYER, get_session_operations
from rollproof.sessions.state import OWNER, UNRESTRICTED_OPERATIONS, VIEWER
from rollproof_service.mcp import table_tools
from rollproof_service.mcp.agent_session import AgentSession
from rollproof_service.mcp.results import (
    MANAGEMENT_OPERATIONS,
    TURN_OPERATIONS,
    UNTRUSTED_TEXT_WARNING,
    format_odds,
    get_action_tool_name,
)
from rollproof_service.mcp.rules_markdown import get_systems_with_actions
from rollproof_service.mcp.schemas import (
    build_session_input,
    build_union_properties,
    dump_arguments,
    parse_arguments,
)
from rollproof_service.schemas.sessions import ThrowInput

DICE_WARNING = "Never invent dice."
_SECRET_FIELD = Flag, Field(False, description="Players see only that something happened.")
_ASK_PLAYER_FIELD = Name | None, Field(None, description="Who must roll it. The log will show it.")
_ACTION_OPTIONS = "secret", "askPlayer"

type Handler = Callable[[AgentSession, Any], Awaitable[Any]]


class ToolEffect(Enum):
    """How a tool changes the session, which selects its MCP annotations."""

    READ_ONLY = auto()
    ADDITIVE = auto()
    DESTRUCTIVE = auto()


class Tool(NamedTuple):
    """A tool's definition, and its handler `run`."""

    name: str
    description: str
    arguments_model: type[Model]
    run: Handler
    effect: ToolEffect = ToolEffect.ADDITIVE
    detail_depth: int = 9
    """How many levels of its schema have descriptions, enums and defaults."""


class _Subcommand(NamedTuple):
    description: str | None
    arguments_type: Any
    """A model, or `Flag` if it has no fields, since some providers reject an empty object."""
    run: Handler
    """Accepts its arguments as JSON."""


def _build_tool(handler: Any, arguments_model: type[Model], effect: ToolEffect) -> Tool:
    return Tool(handler.__name__, getdoc(handler) or "", arguments_model, handler, effect)


def _build_see_table_tool(rulebook: Rulebook) -> Tool:
    rules = Field(
        None,
        description="Also return this game's rules.",
        json_schema_extra={"enum": [*get_systems_with_actions(rulebook)]},
    )
    model = derive_model(
        "see_table", table_tools.TableArguments, None, {"rules": (Name | None, rules)}
    )
    tool = _build_tool(table_tools.see_table, model, ToolEffect.READ_ONLY)
    warnings = f"Never invent a die or a result: call a tool. {UNTRUSTED_TEXT_WARNING}"
    return tool._replace(description=f"{tool.description} {warnings}")


def _build_action_tool(operation: Operation[Any, Any], is_owner: bool) -> Tool:
    input_model: type[Model] = operation.input
    name, session_input = get_action_tool_name(operation.name), build_session_input(input_model)
    options = {"secret": _SECRET_FIELD} | ({"ask_player": _ASK_PLAYER_FIELD} if is_owner else {})
    options = {
        key: field for key, field in options.items() if key not in session_input.model_fields
    }

    async def play_action(agent: AgentSession, arguments: Model) -> Json:
        option_values = {key: getattr(arguments, key) for key in options}
        fields = dump_arguments(arguments)
        fields = {
            key: value for key, value in fields.items() if key in get_field_types(session_input)
        }
        action = validate(make_states_optional(input_model), fields)
        secret, asked_player = option_values.get("secret", False), option_values.get("ask_player")
        return await agent.await_and_format_write(
            agent.play_action(operation, action, secret, asked_player)
        )

    description = f"{getdoc(operation.resolve) or ''} {DICE_WARNING}".lstrip()
    return Tool(name, description, derive_model(name, session_input, None, options), play_action)


def _build_subcommand(rulebook: Rulebook, name: str) -> _Subcommand:
    if name == INVITE_PLAYER.name:
        handler = table_tools.invite_player
        return _Subcommand(getdoc(handler), table_tools.InvitationArguments, handler)
    operation = get_session_operations(rulebook)[name]
    model = operation.input
    if name == ADD_NOTE.name:
        model = derive_model(name, model, None, {"secret": _SECRET_FIELD})

    async def run_operation(agent: AgentSession, fields: Json) -> Json:
        return await agent.await_and_format_write(agent.session.manage(name, **fields))

    return _Subcommand(getdoc(operation.apply), model, run_operation)


def _build_tool_with_subcommands(
    name: str, description: str, subcommands: Mapping[str, _Subcommand], effect: ToolEffect
) -> Tool:
    fields = {
        to_snake(key): (
            subcommand.arguments_type | None,
            Field(None, description=subcommand.description),
        )
        for key, subcommand in subcommands.items()
    }

    async def run_subcommand(agent: AgentSession, arguments: Model) -> Any:
        chosen = {
            key: value for key, value in dump_arguments(arguments).items() if value is not False
        }
        if len(chosen) != 1:
            raise invalid(f"Give exactly one of {listing(subcommands)}.")
        ((key, subcommand_fields),) = chosen.items()
        return await subcommands[key].run(agent, subcommand_fields)

    model = derive_model(name, Model, None, fields)
    description = f"{description} Give exactly one field."
    return Tool(name, description, model, run_subcommand, effect, detail_depth=2)


def _build_ask_odds_tool(rulebook: Rulebook) -> Tool:
    action_tool_names = {*map(get_action_tool_name, rulebook.actions)}
    queries: dict[str, tuple[Question[Any], type[Model]]] = {}
    for odds in rulebook.odds.values():
        action = rulebook.by_input.get(odds.input)
        name = action and get_action_tool_name(action.name)
        if not name or name in queries:
            name = to_snake(odds.name)
        input_model: type[Model] = odds.input
        queries[name] = odds, build_session_input(input_model)
    queries |= {
        to_snake(name): (lookup, lookup.input) for name, lookup in rulebook.look_ups.items()
    }
    lines = ["The exact odds of an action, by its tool's name and arguments. It also looks up:"]
    for name, (query, model) in queries.items():
        if name not in action_tool_names:
            parameters = ", ".join(
                key + "?" * (not field.is_required()) for key, field, _ in iter_fields(model)
            )
            lines.append(f"- {name}({parameters}): {getdoc(query.ask)}")

    async def ask_odds(agent: AgentSession, request: Any) -> Any:
        if request.about not in queries:
            raise invalid(f"about must be {listing(queries, 'or')}.", "about")
        query, model = queries[request.about]
        fields = {
            key: value
            for key, value in request.arguments.items()
            if key in get_field_types(model) or key not in _ACTION_OPTIONS
        }
        odds = await agent.session.ask(query.name, **dump_arguments(parse_arguments(model, fields)))
        is_single = isinstance(odds, Model)
        return format_odds(odds.as_output() if is_single else [row.as_output() for row in odds])

    properties = build_union_properties(model for _, model in queries.values())
    fields = {
        "about": (Name, Field(json_schema_extra={"enum": [*queries]})),
        "arguments": (Json, Field({}, json_schema_extra={"properties": properties})),
    }
    model = derive_model("ask_odds", Model, None, fields)
    return Tool("ask_odds", "\n".join(lines), model, ask_odds, ToolEffect.READ_ONLY)


def _iter_tools(
    rulebook: Rulebook, role: str | None, allowed_actions: tuple[str, ...], can_open_table: bool
) -> Iterator[Tool]:
    yield _build_see_table_tool(rulebook)
    yield _build_ask_odds_tool(rulebook)
    for name, operation in rulebook.actions.items():
        if role == OWNER or name in allowed_actions:
            yield _build_action_tool(operation, role == OWNER)
    if role != VIEWER:
        names = [
            name for name in TURN_OPERATIONS if role == OWNER or name in UNRESTRICTED_OPERATIONS
        ]
        subcommands = {name: _build_subcommand(rulebook, name) for name in names}
        yield _build_tool_with_subcommands(
            "run_turns", "Turns and notes.", subcommands, ToolEffect.ADDITIVE
        )
    if role is None:
        yield _build_tool(table_tools.throw_dice, ThrowInput, ToolEffect.ADDITIVE)
    if role == OWNER:
        tool = _build_tool(table_tools.set_character, rulebook.character, ToolEffect.DESTRUCTIVE)
        yield tool._replace(detail_depth=2)
        subcommands = {name: _build_subcommand(rulebook, name) for name in MANAGEMENT_OPERATIONS}
        if can_open_table:
            handler = table_tools.open_table
            subcommands["openTable"] = _Subcommand(getdoc(handler), Flag, handler)
        description = "Manage the characters, the log and the players."
        yield _build_tool_with_subcommands(
            "manage_table", description, subcommands, ToolEffect.DESTRUCTIVE
        )
        yield _build_tool(table_tools.get_links, table_tools.LinkArguments, ToolEffect.READ_ONLY)


@lru_cache(maxsize=64)
def _build_tools(
    rulebook: Rulebook, role: str | None, allowed_actions: tuple[str, ...], can_open_table: bool
) -> Mapping[str, Tool]:
    return {
        tool.name: tool for tool in _iter_tools(rulebook, role, allowed_actions, can_open_table)
    }


def get_tools(agent: AgentSession) -> Mapping[str, Tool]:
    """Return the tools that the token of `agent` may use, by name."""
    if player := agent.session.players.get(agent.session.actor):
        return _build_tools(agent.rulebook, None, player.operations, False)
    role = OWNER if agent.is_owner else VIEWER
    return _build_tools(agent.rulebook, role, (), agent.connect_next is not None)
