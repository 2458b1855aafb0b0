"""The operations for the turn order and for notes in the log."""

from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from rollproof.core import limits
from rollproof.core.errors import ErrorCode, Refusal, invalid
from rollproof.core.models import Id, Line, Model, Whole
from rollproof.core.text import quote
from rollproof.core.type_info import Implied
from rollproof.sessions.state import (
    OWNER,
    ManagementResult,
    SessionChanges,
    SessionState,
    SessionTurn,
    format_actor,
)


class TurnsInput(Model):
    """The order in which characters act."""

    order: Annotated[tuple[Id, ...], Field(max_length=limits.CHARACTERS)]
    """The characters' ids, each once. An empty list ends the turns."""
    character: Id | None = None
    """Whose turn it is. Defaults to the first."""
    round: Annotated[Whole, Field(ge=1, le=limits.ROUND), Implied(1, when={"round": 0})] = 1
    """The round number. With an empty `order`, omit it or send 0."""

    @field_validator("round", mode="before")
    @classmethod
    def _ignore_zero_round(cls, number: object, info: ValidationInfo) -> object:
        return 1 if number == 0 and not info.data.get("order") else number


class TurnsOutcome(Model):
    """A new order of turns, or their end."""

    turn: SessionTurn | None
    """The current turn."""


def set_turns(state: SessionState, turns: TurnsInput) -> ManagementResult:
    """Set the order of turns, or end them."""
    for index, character in enumerate(turns.order):
        state.get_character(character, "input", "order", index)
        if turns.order.index(character) != index:
            message = f"{quote(character)} is in the order twice: remove one."
            raise invalid(message, "input", "order", index)
    if turns.character not in (None, *turns.order):
        message = f"input.character must be in input.order, got {quote(turns.character or '')}."
        raise invalid(message, "input", "character")
    if not turns.order:
        return ManagementResult(
            TurnsOutcome(turn=None), SessionChanges(ends_turns=True), "The turns are over."
        )
    current_id = turns.character or turns.order[0]
    turn = SessionTurn(order=turns.order, character=current_id, round=turns.round)
    return ManagementResult(
        TurnsOutcome(turn=turn), SessionChanges(turn=turn), _summarize_turn(state, turn)
    )


class EndTurnInput(Model):
    """The end of a turn."""

    character: Id | None = None
    """Fail unless it is their turn, so that two requests to end it do not end two."""


class EndTurnOutcome(Model):
    """The turn that has begun."""

    next: SessionTurn
    """The current turn."""


def end_turn(state: SessionState, ending: EndTurnInput, *, actor: str) -> ManagementResult:
    """Advance to the next character. For the owner, or the current character's player."""
    if (turn := state.turn) is None:
        raise invalid("Nobody is up. The game master begins the turns with setTurns.", "session")
    current_name = _get_display_name(state, turn.character)
    if ending.character not in (None, turn.character):
        message = f"input.character does not have the turn: {current_name} is up."
        raise invalid(message, "input", "character")
    if actor != OWNER and turn.character not in state.players[actor].characters:
        message = f"{current_name} is up, so only their player or the game master can end the turn."
        raise Refusal(ErrorCode.FORBIDDEN, message)
    turn = turn.advance()
    return ManagementResult(
        EndTurnOutcome(next=turn), SessionChanges(turn=turn), _summarize_turn(state, turn)
    )


def _summarize_turn(state: SessionState, turn: SessionTurn) -> str:
    return f"Round {turn.round}: {_get_display_name(state, turn.character)} is up."


def _get_display_name(state: SessionState, character: str) -> str:
    return state.characters[character]["name"] or character


class NoteInput(Model):
    """A line for the log."""

    text: Line
    """The text."""


class NoteOutcome(Model):
    """A line in the log."""

    text: str
    """The text."""


def add_note(state: SessionState, note: NoteInput, *, actor: str) -> ManagementResult:
    """Add a note to the log. A secret one commits to its text, to be revealed later."""
    return ManagementResult(
        NoteOutcome(text=note.text), SessionChanges(), f"{format_actor(actor)} notes: {note.text}"
    )
