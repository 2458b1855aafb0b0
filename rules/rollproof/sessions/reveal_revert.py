"""The operations that refer to earlier entries: `revealEntries` and `revertEntry`."""

from rollproof.core import limits
from rollproof.core.errors import Refusal, invalid
from rollproof.core.models import Json, Model
from rollproof.core.text import listing, quote
from rollproof.core.validation import validate
from rollproof.sessions.management_models import (
    RevealInput,
    RevealOutcome,
    RevertInput,
    RevertOutcome,
    extend_model_with_plugins,
)
from rollproof.sessions.state import (
    ActionUndo,
    CharacterUndo,
    ManagementResult,
    SessionChanges,
    SessionState,
)

MAX_ENTRIES_IN_SUMMARY = 10


def reveal_entries(state: SessionState, reveal: RevealInput) -> ManagementResult:
    """Disclose sealed entries to every reader, so that each can verify them."""
    sequences = tuple(sorted(set(reveal.sequences or ())))
    last_sequence = sequences[-1] if reveal.through is None else reveal.through
    _check_entry_exists(state, last_sequence, "sequences" if sequences else "through")
    if not sequences:
        subject = f"Every entry through {last_sequence} is"
    elif len(sequences) > MAX_ENTRIES_IN_SUMMARY:
        subject = f"{len(sequences):,} entries are"
    else:
        subject = (
            f"Entries {listing(sequences)} are" if sequences[1:] else f"Entry {last_sequence} is"
        )
    return ManagementResult(
        RevealOutcome(sequences=sequences, through=reveal.through),
        SessionChanges(reveals=sequences, reveals_through=-1 if sequences else last_sequence),
        f"{subject} revealed.",
    )


def _check_entry_exists(state: SessionState, sequence: int, field: str) -> None:
    if sequence > state.sequence:
        message = f"There is no entry {sequence}: the last is {state.sequence}."
        raise invalid(message, "input", field)


def check_revertible(state: SessionState, sequence: int) -> None:
    """Raise `Refusal` if entry `sequence` does not exist, is too old or is already reverted."""
    _check_entry_exists(state, sequence, "sequence")
    first = max(state.sequence - limits.REVERTIBLE + 1, 0)
    if sequence < first:
        raise invalid(
            f"A revert reaches the last {limits.REVERTIBLE} entries, which are {first} to"
            f" {state.sequence}. For an older mistake, use correctCharacter.",
            "input",
            "sequence",
        )
    if sequence in state.reverted:
        raise invalid(f"Entry {sequence} is already reverted.", "input", "sequence")


def revert_entry(state: SessionState, revert: RevertInput) -> ManagementResult:
    """Undo an action, or a character's correction, replacement or removal. It stays in the log."""
    sequence, path = revert.sequence, ("input", "sequence")
    if not isinstance(undo := state.recent.get(sequence), CharacterUndo):
        return revert_action(state, revert)
    check_revertible(state, sequence)
    current = state.characters.get(undo.character)
    if undo.after != (current and {key: current.get(key) for key in undo.after or ()}):
        raise _build_revert_conflict_error(undo.character, sequence)
    if current is None:
        state.check_character_limit(*path)
    fields = (current or {}) | undo.before
    character = validate(state.rulebook.character, state.strip_unknown_states(fields))
    if character.hidden:
        state.check_may_hide_character(character.id, *path)
    # `fields` also has the states of systems that are not installed.
    restored = {key: value for key, value in fields.items() if value} | character.as_output()
    # A revert that unhides a character is never sealed, even if the reverted entry was.
    return _build_revert_result(
        state, revert, [character], {character.id: restored}, character.hidden
    )


def revert_action(state: SessionState, revert: RevertInput) -> ManagementResult:
    """Restore the states from before an action. Up to version 3, only actions can be reverted."""
    sequence = revert.sequence
    check_revertible(state, sequence)
    if not isinstance(undo := state.recent.get(sequence), ActionUndo):
        raise invalid(
            f"Entry {sequence} is not an action of this server's rules, or a correction,"
            " replacement or removal of a character, so it cannot be reverted.",
            "input",
            "sequence",
        )
    restored: dict[str, Json] = {}
    for character, role, before, after in undo.state_changes:
        current = state.characters.get(character)
        if current is None or current[role] != after:
            raise _build_revert_conflict_error(character, sequence)
        restored[character] = restored.get(character, state.strip_unknown_states(current)) | {
            role: before
        }
    characters = [validate(state.rulebook.character, fields) for fields in restored.values()]
    sealed = undo.sealed or any(model.hidden for model in characters)
    stored = {model.id: state.restore_unknown_states(model.as_output()) for model in characters}
    return _build_revert_result(state, revert, characters, stored, sealed)


def _build_revert_conflict_error(character_id: str, sequence: int) -> Refusal:
    return invalid(
        f"{quote(character_id)} is no longer as entry {sequence} left them."
        " Revert their later entries first, or use correctCharacter.",
        "input",
        "sequence",
    )


def _build_revert_result(
    state: SessionState,
    revert: RevertInput,
    characters: list[Model],
    stored: dict[str, Json],
    sealed: bool,
) -> ManagementResult:
    sequence = revert.sequence
    return ManagementResult(
        extend_model_with_plugins(RevertOutcome, state.rulebook)(
            reverted=sequence, characters=characters
        ),
        SessionChanges(
            stored,
            reverts=sequence,
            notice=f"Entry {sequence} is reverted." if sealed else None,
        ),
        f"Entry {sequence} is reverted ({revert.reason}).",
    )
