"""The MCP request handlers, on the official SDK."""

from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import Server
from pydantic.fields import FieldInfo

from rollproof.core.text import quote
from rollproof.registry.rulebook import Rulebook, installed
from rollproof_service.mcp.executor import ToolCall, ToolExecutor
from rollproof_service.mcp.results import UNTRUSTED_TEXT_WARNING, replace_api_names_with_tool_names
from rollproof_service.mcp.rules_markdown import get_systems_with_actions, read_rules_markdown
from rollproof_service.mcp.schemas import build_schema
from rollproof_service.mcp.tools import Tool, ToolEffect, get_tools

INSTRUCTIONS = (
    "Rollproof referees this table. Never invent a die or a result: call a tool, and tell what its"
    " summary says. Every action is logged and signed, and the players can check the log. Begin"
    " with see_table, which also returns each game's rules. To call for a roll from a player, give"
    " the action askPlayer, and look for the result later. With secret, the other players see only"
    f" that something happened. {UNTRUSTED_TEXT_WARNING}"
)
RULES_URI_PREFIX = "rollproof://rules/"
MARKDOWN_MIME_TYPE = "text/markdown"


def create_server(get_executor: Callable[[Any], ToolExecutor]) -> Server[Any]:
    """Return an MCP server. `get_executor` accepts the context of a request or notification."""
    rulebook = installed()
    games = {
        RULES_URI_PREFIX + key: game for key, game in get_systems_with_actions(rulebook).items()
    }

    async def list_tools(context: Any, _: object) -> types.ListToolsResult:
        tools = get_tools(get_executor(context).agent).values()
        return types.ListToolsResult(tools=_describe_tools(tools, rulebook))

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = ToolCall(str(context.request_id), params.name, params.arguments or {})
        if context.request is not None:
            call.is_disconnected = context.request.is_disconnected
        text, is_error = await get_executor(context).execute_call(call)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)

    async def cancel_call(context: Any, params: types.CancelledNotificationParams) -> None:
        get_executor(context).cancel_call(str(params.request_id))

    async def list_resources(*_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(
            resources=[
                types.Resource(
                    uri=uri,
                    name=game.id,
                    description=f"The rules of {game.title or game.id}.",
                    mime_type=MARKDOWN_MIME_TYPE,
                )
                for uri, game in games.items()
            ]
        )

    async def list_resource_templates(*_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        _: object, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if (game := games.get(params.uri)) is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no resource {quote(params.uri)}.")
        contents = types.TextResourceContents(
            uri=params.uri, text=read_rules_markdown(game), mime_type=MARKDOWN_MIME_TYPE
        )
        return types.ReadResourceResult(contents=[contents])

    server: Server[Any] = Server(
        "rollproof",
        version=version("rollproof"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_resource_templates,
        on_read_resource=read_resource,
    )
    # The SDK cancels a running handler by itself. This also covers a call that has finished, and
    # stateless HTTP, where the notification is a separate request.
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, cancel_call
    )
    return server


def _describe_tools(tools: Iterable[Tool], rulebook: Rulebook) -> list[types.Tool]:
    """A field that several tools share is described only in the first, to keep the list small."""
    described_fields: set[tuple[str, str]] = set()

    def describe_field(name: str, field: FieldInfo) -> str | None:
        if name in rulebook.states or not field.description:
            return None  # A state's description only repeats its name.
        if (name, field.description) in described_fields:
            return None
        described_fields.add((name, field.description))
        return replace_api_names_with_tool_names(" ".join(field.description.split()), rulebook)

    return [
        types.Tool(
            name=tool.name,
            description=replace_api_names_with_tool_names(tool.description, rulebook),
            input_schema=build_schema(tool.arguments_model, describe_field, tool.detail_depth),
            annotations=_ANNOTATIONS[tool.effect],
        )
        for tool in tools
    ]


# `readOnlyHint` is false by default, and `destructiveHint` has no meaning where it is true.
_ANNOTATIONS = {
    ToolEffect.READ_ONLY: types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    ToolEffect.ADDITIVE: types.ToolAnnotations(destructive_hint=False, open_world_hint=False),
    ToolEffect.DESTRUCTIVE: types.ToolAnnotations(destructive_hint=True, open_world_hint=False),
}
