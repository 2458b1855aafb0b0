"""Executes tool calls in order, so that a retry of a cancelled or failed call writes nothing.

MCP has no idempotency key: a retry is a new request. So a write that has started always runs to
its end, and if its response is not delivered, the next writing call returns that result instead.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Json
from rollproof.core.text import find_closest_matches, quote
from rollproof.core.type_info import get_field_types
from rollproof_client import ProofError, Unanswered
from rollproof_service.logs import mask_unexpected_error
from rollproof_service.mcp.agent_session import AgentSession
from rollproof_service.mcp.results import format_refusal
from rollproof_service.mcp.schemas import dump_arguments, parse_arguments
from rollproof_service.mcp.tools import Tool, ToolEffect, get_tools

MAX_FINISHED_CALLS = 16
"""How many finished calls are kept, since a cancellation can cross the response in transit."""
_RETRY_NOTE = "This is the result of your cancelled call. Call again only for a second result."


class ToolResult(NamedTuple):
    """The text of a tool call's response, and whether it is an error."""

    text: str
    is_error: bool = False


class CompletedWrite(NamedTuple):
    """A write that was executed, and its tool result."""

    request: tuple[str, Json] | None
    """The tool's name and parsed arguments, if known."""
    result: Json


@dataclass(eq=False)
class ToolCall:
    """One `tools/call` request, and its delivery state."""

    request_id: str
    tool_name: str
    arguments: Json
    is_disconnected: Callable[[], Awaitable[bool]] | None = None
    """Over HTTP, returns whether the client has closed this request's connection."""
    is_cancelled: bool = False
    writes: list[CompletedWrite] = field(default_factory=list)
    """The writes that this call's response reports."""


class ToolExecutor:
    """Runs the tool calls of `agent`, one at a time."""

    def __init__(self, agent: AgentSession) -> None:
        self.agent, self._lock = agent, asyncio.Lock()
        self._calls: dict[ToolCall, asyncio.Task[ToolResult]] = {}

    async def execute_call(self, call: ToolCall) -> ToolResult:
        """Return the result or the error of `call`. If cancelled, keep a write's result."""
        self._evict_finished_calls()
        task = self._calls[call] = asyncio.create_task(self._execute_in_order(call))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            call.is_cancelled = True
            raise

    def cancel_call(self, request_id: str) -> None:
        """Record that the client ignores the response to its latest call with `request_id`."""
        for call in reversed(self._calls):
            if call.request_id == request_id:
                call.is_cancelled = True
                return

    def close(self) -> None:
        """Stop the calls that are still running."""
        for task in self._calls.values():
            task.cancel()

    def _evict_finished_calls(self) -> None:
        for call in [*self._calls][:-MAX_FINISHED_CALLS]:
            if self._calls[call].done() and not (call.is_cancelled and call.writes):
                del self._calls[call]

    async def _execute_in_order(self, call: ToolCall) -> ToolResult:
        async with self._lock:
            try:
                result = ToolResult(orjson.dumps(await self._run_tool(call)).decode())
            except Exception as error:
                result = ToolResult(self._format_error(call, error), is_error=True)
            if call.is_disconnected and await call.is_disconnected():
                call.is_cancelled = True
            return result

    async def _run_tool(self, call: ToolCall) -> Any:
        await self.agent.session.refresh()
        tools = get_tools(self.agent)
        if (tool := tools.get(call.tool_name)) is None:
            suggestion = find_closest_matches(call.tool_name, tools, 1)[0]
            raise invalid(f"You have no tool {quote(call.tool_name)}. Did you mean {suggestion}?")
        arguments = parse_arguments(tool.arguments_model, call.arguments)
        if tool.effect is ToolEffect.READ_ONLY:
            return await tool.run(self.agent, arguments)
        return await self._run_write_tool_idempotently(call, tool, arguments)

    async def _run_write_tool_idempotently(
        self, call: ToolCall, tool: Tool, arguments: Any
    ) -> Json:
        request = tool.name, dump_arguments(arguments)
        for entry in await self.agent.session.settle():
            if not isinstance(entry, Refusal):
                call.writes.append(CompletedWrite(None, self.agent.format_entry(entry)))
        if call.is_cancelled:
            return {}
        cancelled_calls = [earlier for earlier in self._calls if earlier.is_cancelled]
        for earlier in [] if call.writes else cancelled_calls:
            for write in earlier.writes:
                if write.request == request:
                    earlier.writes.remove(write)
                    call.writes.append(write)
                    return write.result | {"note": _RETRY_NOTE}
        for earlier in cancelled_calls:
            call.writes += earlier.writes
            earlier.writes = []
        if call.writes:
            raise _UnreportedWriteError
        result: Json = await tool.run(self.agent, arguments)
        call.writes.append(CompletedWrite(request, result))
        return result

    def _format_error(self, call: ToolCall, error: Exception) -> str:
        match error:
            case _UnreportedWriteError():
                results = orjson.dumps([write.result for write in call.writes]).decode()
                return (
                    "This call was not executed. You did not receive the results of earlier calls,"
                    f" which did take effect: {results} Send this call again only if you want both."
                )
            case Unanswered():
                return f"{error} Send the call again: it will not count twice."
            case ProofError():
                return f"The server failed verification, so stop and tell the players. {error}"
        refusal = error if isinstance(error, Refusal) else mask_unexpected_error(error)
        tool = get_tools(self.agent).get(call.tool_name)
        field_names = {*call.arguments, *(get_field_types(tool.arguments_model) if tool else ())}
        message = format_refusal(refusal, self.agent.rulebook, field_names)
        if refusal.code is ErrorCode.SESSION_CLOSED and self.agent.connect_next:
            return f"{message} Open a new table with manage_table.openTable."
        return message


class _UnreportedWriteError(Exception):
    """The model must learn of an earlier write before it makes another."""
