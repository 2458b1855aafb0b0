"""Applying a game master's correction to a character."""

from collections import defaultdict

from rollproof.core.errors import invalid, prefix_error_path
from rollproof.core.house_rules import apply_house_rules
from rollproof.core.models import House, Json, State
from rollproof.core.text import find_closest_matches, listing, quote
from rollproof.core.validation import validate
from rollproof.registry.character_models import SessionCharacter, get_removal_fields
from rollproof.registry.rulebook import Rulebook

MAX_ITEMS_IN_SUMMARY = 5


def apply_correction(
    rulebook: Rulebook,
    character: Json,
    correction: Json,
    *,
    apply_implied: bool = True,
    merge: bool = True,
) -> SessionCharacter:
    """Return `character` after `correction`, or raise `Refusal` if the result is invalid.

    Earlier rule versions turn off `apply_implied`, which also changes dependent fields, and
    `merge`, which merges lists by item name and adds a missing state.
    """
    fields = character | {key: correction[key] for key in ("name", "hidden") if key in correction}
    for role, state_type in rulebook.states.items():
        changes, stored = correction.get(role), character[role]
        if changes is None or not (changes or merge):
            continue
        if merge:
            changes = _merge_named_item_lists(state_type, stored or {}, changes)
        elif stored is None:
            raise invalid(f"The character has no {role} to correct.", "input", role)
        if stored and changes and apply_implied:
            changes = validate(state_type, stored).implied_by(changes) | changes
        fields[role] = (stored or {}) | changes
    return validate(rulebook.character, fields, "input")


def _merge_named_item_lists(state_type: type[State], stored: Json, changes: Json) -> Json:
    """Return `changes` with each list of named items expanded to the complete new list."""
    changes, normalize = changes.copy(), state_type.normalize_item_name
    for field, removal_field in get_removal_fields(state_type).items():
        if field not in changes and removal_field not in changes:
            continue
        removed = {normalize(name) for name in changes.pop(removal_field, ())}
        updates = defaultdict[str, list[Json]](list)
        for item in changes.get(field, ()):
            updates[normalize(item["name"])].append(item)
        replaced, stored_items = removed | updates.keys(), stored.get(field) or ()
        if all(normalize(item["name"]) in replaced for item in stored_items):
            changes.setdefault(field, [])  # A complete list also sets the order.
            continue
        merged: list[Json] = []
        for item in stored_items:
            key = normalize(item["name"])
            merged += updates.pop(key, ()) if key in replaced else [item]
        changes[field] = merged + [item for items in updates.values() for item in items]
    return changes


def list_corrected_fields(rulebook: Rulebook, correction: Json) -> list[str]:
    """Return the fields that `correction` sets. A removal counts as a change to its list."""
    names: list[str] = [name for name in ("name", "hidden") if name in correction]
    for role, state_type in rulebook.states.items():
        lists = {removal: field for field, removal in get_removal_fields(state_type).items()}
        names += dict.fromkeys(lists.get(name, name) for name in correction.get(role, ()))
    return names


def format_corrected_items(rulebook: Rulebook, correction: Json, field: str) -> str:
    """Return the names of the items that `correction` sets in or removes from the list `field`.

    Returns "" if there are none, as for a field that is not a list of named items.
    """
    names: list[str] = []
    for role, state_type in rulebook.states.items():
        if removal_field := get_removal_fields(state_type).get(field):
            changes = correction.get(role, {})
            names += [quote(item["name"]) for item in changes.get(field, ())]
            names += [f"{quote(name)} (removed)" for name in changes.get(removal_field, ())]
    if len(names) > MAX_ITEMS_IN_SUMMARY:
        names[MAX_ITEMS_IN_SUMMARY:] = [f"{len(names) - MAX_ITEMS_IN_SUMMARY} more"]
    return listing(names) if names else ""


def add_house_rule_fields_to_correction(
    house_rules: House, rulebook: Rulebook, character: Json, correction: Json
) -> Json:
    """Return `correction` to `character` with the fields that `house_rules` add.

    Raises `Refusal` if it removes an item that is not stored, or that it also sets. A verifier
    cannot repeat that check, since it may see a hidden character only after the correction.
    """
    correction = correction.copy()
    for role, state_type in rulebook.states.items():
        if (changes := correction.get(role)) is None:
            continue
        stored = character.get(role)
        with prefix_error_path("input", role):
            _check_items_to_remove(state_type, stored or {}, changes)
            merged = _merge_named_item_lists(state_type, stored or {}, changes)
            if stored:
                added = validate(state_type, stored).changes_under(house_rules, merged)
            else:
                state = validate(state_type, merged)
                before, after = state.as_input(), apply_house_rules(state, house_rules).as_input()
                added = {name: value for name, value in after.items() if value != before.get(name)}
        correction[role] = added | changes
    return correction


def _check_items_to_remove(state_type: type[State], stored: Json, changes: Json) -> None:
    normalize = state_type.normalize_item_name
    for field, removal_field in get_removal_fields(state_type).items():
        names = {normalize(item["name"]): item["name"] for item in stored.get(field) or ()}
        updated = {item["name"] for item in changes.get(field, ())}
        for index, name in enumerate(changes.get(removal_field, ())):
            if name in updated:
                message = f"{quote(name)} is in both {field} and {removal_field}: omit one."
                raise invalid(message, removal_field, index)
            if normalize(name) not in names:
                suggestions = find_closest_matches(name, names.values(), 3)
                hint = (
                    f" Did you mean {listing(map(quote, suggestions), 'or')}?"
                    if suggestions
                    else ""
                )
                message = f"The character's {field} have no {quote(name)} to remove.{hint}"
                raise invalid(message, removal_field, index)
