"""The handlers of the tools that belong to no game. A tool's docstring is its description."""

from typing import Any

from pydantic import Field

from rollproof.core.errors import invalid
from rollproof.core.models import Flag, Id, Json, Model, Name, Whole
from rollproof.core.text import listing, quote
from rollproof.sessions.management import INVITE_PLAYER, REMOVE_CHARACTER, SET_CHARACTER
from rollproof_service.mcp.agent_session import AgentSession
from rollproof_service.mcp.results import (
    UNTRUSTED_TEXT_WARNING,
    format_log_row,
    replace_api_names_with_tool_names,
)
from rollproof_service.mcp.rules_markdown import get_systems_with_actions, read_rules_markdown
from rollproof_service.mcp.schemas import dump_arguments
from rollproof_service.schemas.sessions import ThrowInput

LOG_PAGE_SIZE = 20


class TableArguments(Model):
    after: Whole | None = Field(None, ge=-1)
    """Show only the entries after this one, and the characters in them."""
    verify: Flag = False
    """Also verify the whole log."""


async def see_table(agent: AgentSession, arguments: Any) -> Json:
    """Begin here: the characters, players, turn, pending throws and recent log."""
    session, after = agent.session, arguments.after
    extras = await _build_optional_table_fields(agent, arguments.rules, arguments.verify)
    connected_names = {name for name, _ in await session.throwers()}
    start = max(session.sequence - LOG_PAGE_SIZE, -1) if after is None else after
    page = await agent.run_query("sessionEntries", after=start, first=LOG_PAGE_SIZE)
    entries = [entry for entry in page if entry["sequence"] <= session.sequence]
    last_shown = entries[-1]["sequence"] if entries else session.sequence
    characters = agent.dump_characters()
    shown_ids = [*characters] if after is None else _find_character_ids(entries)
    log = [format_log_row(entry, session.actor, agent.rulebook) for entry in entries]
    state = {
        "you": session.actor,
        "lastEntry": session.sequence,
        "closed": session.closed,
        "characters": [characters[key] for key in shown_ids if key in characters],
        "removedCharacters": [key for key in shown_ids if key not in characters],
        "players": [
            {"name": name, "characters": player.characters, "connected": name in connected_names}
            for name, player in session.players.items()
        ],
        "turn": session.turn and session.turn.as_output(),
        "calls": [
            {"call": sequence, "waitsFor": call.thrower} for sequence, call in session.calls.items()
        ],
        "alerts": [alert.message for alert in session.alerts],
        "warning": any("untrustedText" in row for row in log) and UNTRUSTED_TEXT_WARNING,
        "log": log,
        "nextAfter": last_shown if last_shown < session.sequence else None,
    }
    return {
        key: value for key, value in state.items() if value not in (None, []) and value is not False
    } | extras


async def _build_optional_table_fields(
    agent: AgentSession, game_id: str | None, verify: bool
) -> Json:
    extras: Json = {}
    if game_id:
        games = get_systems_with_actions(agent.rulebook)
        if game_id not in games:
            raise invalid(f"rules must be {listing(games, 'or')}.", "rules")
        extras["rules"] = replace_api_names_with_tool_names(
            read_rules_markdown(games[game_id]), agent.rulebook
        )
    if verify:
        report = await agent.session.verify()
        extras["verification"] = report.model_dump(include={"valid", "proved", "not_proved"})
    return extras


def _find_character_ids(entries: list[Json]) -> list[str]:
    character_ids = [character["id"] for entry in entries for character in entry["characters"]]
    character_ids += [
        entry["outcome"]["removed"]
        for entry in entries
        if entry["operation"] == REMOVE_CHARACTER.name
    ]
    return [*dict.fromkeys(character_ids)]


class LinkArguments(Model):
    player: Name | None = None


async def get_links(agent: AgentSession, arguments: LinkArguments) -> Json:
    """Links to watch the table and to check its log, and an invited player's link to join."""
    links, tokens = {}, await agent.run_query("sessionTokens")
    if name := arguments.player:
        player_tokens = {player["name"]: player["token"] for player in tokens["players"]}
        if name not in player_tokens:
            raise invalid(f"{quote(name)} is not a player. Use invitePlayer.", "player")
        links["join"] = agent.build_link("", player_tokens[name])
    if token := tokens["viewerToken"]:
        return links | {
            "watch": agent.build_link("", token),
            "check": agent.build_link("verify", token),
        }
    return links | {"note": "The viewer token was rotated. Only whoever rotated it has the link."}


class InvitationArguments(Model):
    name: Name
    """A pseudonym: the log keeps it."""
    characters: tuple[Id, ...] | None = None
    """The ids that they may act with."""
    targets_anyone: Flag | None = None
    """They may attack or heal any character."""


async def invite_player(agent: AgentSession, fields: Json) -> Json:
    """Invite a player, or change the rights given."""
    rights: Json = {"characters": [], "operations": [*agent.rulebook.actions]}
    if player := agent.session.players.get(fields["name"]):
        rights = player.model_dump(mode="json", exclude={"since"})
    return await agent.await_and_format_write(
        agent.session.manage(INVITE_PLAYER.name, **rights | fields)
    )


async def open_table(agent: AgentSession, _: bool) -> Json:
    """Open a new table, once this one is closed."""
    assert agent.connect_next
    if not agent.session.closed:
        raise invalid("This table is still open. Close it first, with closeSession.")
    agent.connection = await agent.connect_next()
    summary = "A new table is open. Its links are new too."
    return {"entry": agent.session.sequence, "summary": summary}


async def throw_dice(agent: AgentSession, arguments: ThrowInput) -> Json:
    """Throw a roll that the game master has called for from you. see_table lists the calls."""
    result = await agent.await_and_format_write(agent.session.throw(arguments.call))
    result["untrustedText"] = result.pop("summary")
    return result | {"warning": UNTRUSTED_TEXT_WARNING}


async def set_character(agent: AgentSession, character: Model) -> Json:
    """Add a character, or replace the one with this id. Give a state for each game they play."""
    return await agent.await_and_format_write(
        agent.session.manage(SET_CHARACTER.name, **dump_arguments(character))
    )
