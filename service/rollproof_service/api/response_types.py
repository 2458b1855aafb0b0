"""Specializes the response types, which are declared for the built-in games, to a rulebook."""

from functools import cache, reduce
from operator import or_
from typing import Any

from rollproof.core.models import Model
from rollproof.core.type_info import (
    TypeInfo,
    derive_model,
    get_field_types,
    get_type_info,
    retype_field,
)
from rollproof.registry.character_models import SessionCharacter
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import (
    get_outcome_types,
)
from rollproof_service.schemas.sessions import Outcome, SealedOutcome, UnknownOutcome


def specialize_type(annotation: Any, rulebook: Rulebook) -> Any:
    """Return `annotation` with the character and outcome types of `rulebook` substituted."""
    return _specialize_annotation(get_type_info(annotation), rulebook)


def _specialize_annotation(type_info: TypeInfo, rulebook: Rulebook) -> Any:
    item_type = (
        _specialize_model(type_info.model, rulebook) if type_info.model else type_info.item_type
    )
    item_type = tuple[item_type, ...] if type_info.is_list else item_type  # type: ignore[valid-type]
    return item_type | None if type_info.nullable else item_type


@cache
def _specialize_model(model: type[Model], rulebook: Rulebook) -> Any:
    if model is SessionCharacter:
        return rulebook.character
    if model is Outcome:
        return reduce(or_, [*get_outcome_types(rulebook).values(), SealedOutcome, UnknownOutcome])
    changed = {
        name: retype_field(field, _specialize_annotation(type_info, rulebook))
        for (name, field), type_info in zip(
            model.model_fields.items(), get_field_types(model).values(), strict=True
        )
        if type_info.model and _specialize_model(type_info.model, rulebook) is not type_info.model
    }
    return derive_model(model.__name__, model, model.__doc__, changed) if changed else model
