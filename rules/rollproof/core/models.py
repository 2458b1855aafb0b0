"""The base classes of every state, input and outcome, and the field types that they share."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAliasType, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from rollproof.core import limits

# Aliases that annotate fields are plain assignments: pydantic gives a `type` alias its own entry in
# the JSON schema.
Json = dict[str, Any]
type House = Mapping[str, str]
"""The text of each house rule that a server or a session has loaded, by name."""

_new, _set = object.__new__, object.__setattr__


class Model(BaseModel):
    """An immutable value. Its fields are snake_case in Python and camelCase in the API."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
        hide_input_in_errors=True,
        json_schema_serialization_defaults_required=True,
    )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes` applied. Raises `ValidationError` if it is invalid."""
        return type(self)(**(self.__dict__ | changes))

    @classmethod
    def construct_unvalidated(cls, fields: Json) -> Self:
        """Return an instance without validation. `fields` must have every field, in order."""
        # `model_construct` does the same, but is slower than validation. This is faster, and
        # saves about 10% of the CPU time of playing a `rollDice` action.
        instance = _new(cls)
        _set(instance, "__dict__", fields)
        _set(instance, "__pydantic_fields_set__", _get_field_names(cls))
        _set(instance, "__pydantic_extra__", None)
        _set(instance, "__pydantic_private__", None)
        return instance

    def under(self, house: House) -> Self:
        """Return this input with the values that the house rules `house` supply.

        Its receipt can then be replayed without them. By default this applies `under` to each
        nested model. Raises `Refusal` if the input conflicts with `house`.
        """
        changes: dict[str, Any] = {}
        for name, alias in _list_house_rule_fields(type(self)):
            if type(value := self.__dict__[name]) is tuple:
                changes[name] = tuple(
                    apply_house_rules(item, house, alias, index) for index, item in enumerate(value)
                )
            elif (updated := apply_house_rules(value, house, alias)) is not value:
                changes[name] = updated
        return self.model_copy(update=changes) if changes else self

    def as_output(self) -> Json:
        """Return this value as JSON with every field, as in an API response."""
        document: Json = self.__pydantic_serializer__.to_python(self, mode="json")
        return document

    def as_input(self) -> Json:
        """Return this value as JSON without null fields, as in an API request."""
        document: Json = self.__pydantic_serializer__.to_python(
            self, mode="json", exclude_none=True
        )
        return document


@cache
def _get_field_names(model: type[Model]) -> set[str]:
    return {*model.model_fields}


class FieldError(ValueError):
    """An error at a field path. `Refusal` implements it, since that class depends on `Model`."""

    def with_path_prefix(self, *prefix: str | int) -> FieldError:
        """Return a copy of this error with `prefix` prepended to its field path."""
        raise NotImplementedError


def apply_house_rules[ModelT: Model](value: ModelT, house_rules: House, *path: str | int) -> ModelT:
    """Return `value.under(house_rules)`, and prepend `path` to the field of any `Refusal`."""
    if not uses_house_rules(type(value)):
        return value
    try:
        return value.under(house_rules)
    except FieldError as error:
        raise error.with_path_prefix(*path) from None


@cache
def uses_house_rules(model: type[Model]) -> bool:
    """Return True if `model`, or a model nested in it, overrides `under`."""
    return _has_house_rule_hook(model, set())


@cache
def _list_house_rule_fields(model: type[Model]) -> list[tuple[str, str]]:
    """Return the Python name and the API name of each field of `model` that uses house rules."""
    return [
        (name, field.alias or name)
        for name, field in model.model_fields.items()
        if _has_house_rule_hook(field.annotation, set())
    ]


def _has_house_rule_hook(annotation: Any, visited: set[type[Model]]) -> bool:
    annotation = unwrap_type_alias(annotation)
    if not (isinstance(annotation, type) and issubclass(annotation, Model)):
        return any(_has_house_rule_hook(argument, visited) for argument in get_args(annotation))
    if annotation in visited:
        return False
    visited.add(annotation)
    return annotation.under is not Model.under or any(
        _has_house_rule_hook(field.annotation, visited)
        for field in annotation.model_fields.values()
    )


def unwrap_type_alias(annotation: Any) -> Any:
    """Return the value of a `type` alias, with its type arguments substituted.

    Any other `annotation` is returned unchanged.
    """
    alias = get_origin(annotation) or annotation
    if not isinstance(alias, TypeAliasType):
        return annotation
    parameters: tuple[Any, ...] = alias.__type_params__
    arguments = {
        parameter: parameter.__default__ if parameter.has_default() else Any
        for parameter in parameters
    } | dict(zip(parameters, get_args(annotation), strict=False))
    value = alias.__value__
    if isinstance(value, TypeVar):
        value = arguments[value]
    elif get_origin(value) and value.__parameters__:
        # The value may use the parameters in another order than the alias declares them.
        value = value[*(arguments[parameter] for parameter in value.__parameters__)]
    return unwrap_type_alias(value)


class State(Model):
    """A rule system's data for one character. Inputs and outcomes use the same model."""

    @property
    def can_act(self) -> bool:
        """False if the character is out of action, so that no player can use it in a session."""
        return True

    def implied_by(self, changes: Json) -> Json:
        """Return the additional changes that keep this state valid after a correction.

        `changes` and the result use camelCase field names. A field in `changes` takes precedence.
        """
        return {}

    def changes_under(self, house: House, changes: Json) -> Json:
        """Return the additional changes that the house rules `house` require after `changes`.

        They are signed with the correction.
        """
        return {}

    @classmethod
    def normalize_item_name(cls, name: str) -> str:
        """Return the key by which a correction matches the list item called `name`."""
        return name

    @classmethod
    def expand_changes(cls, changes: Json) -> Json:
        """Return a correction's unvalidated `changes` with this state's shorthand expanded."""
        return changes


class OneOf(Model):
    """An input in which exactly one field must be set."""

    model_config = ConfigDict(json_schema_extra={"minProperties": 1, "maxProperties": 1})

    def model_post_init(self, context: object) -> None:
        if sum(value is not None for value in self.__dict__.values()) != 1:
            raise ValueError(f"Give exactly one of {' and '.join(map(to_camel, self.__dict__))}.")


class OpenEnum(StrEnum):
    """An output-only enum to which later releases may add values.

    A rule system declares its own value by calling the enum: `ErrorCode("SUPPLY_SPENT")`.
    """

    @classmethod
    def _missing_(cls, value: object) -> Any:
        if isinstance(value, str) and re.fullmatch("[A-Z][A-Z0-9_]*", value):
            return _create_enum_member(cls, value)
        return None

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: object, handler: object) -> Json:
        return {"type": "string", "description": cls.__doc__, "examples": [*cls.__members__]}


@cache
def _create_enum_member(enum_type: type[OpenEnum], name: str) -> OpenEnum:
    member = str.__new__(enum_type, name)
    member._name_ = member._value_ = name
    return member


class Action[OutcomeT: Model]:
    """Marks the input of an action with the type of its outcome."""

    @property
    def most_dice(self) -> int:
        """The maximum number of dice that the action rolls, not counting explosions."""
        raise NotImplementedError

    @property
    def variables_read(self) -> set[tuple[str | None, str]]:
        """The character and the name of each sheet value that the action's formula reads."""
        return set()

    @property
    def variables_written(self) -> set[tuple[str | None, str]]:
        """The character and the name of each sheet value that the action changes."""
        return set()

    @property
    def rejection_notice(self) -> str | None:
        """The notice if a player's action on a hidden character is rejected. None is the default.

        Return the notice of a success where "has no effect" would reveal the hidden state.
        """
        return None


if TYPE_CHECKING:

    class Coerced[StoredT, AcceptedT]:
        """A field that stores a `StoredT`, and also accepts an `AcceptedT`.

        Type checkers give a constructor argument the type that the field's `__set__` accepts.
        """

        def __get__(self, model: object, owner: object) -> StoredT: ...
        def __set__(self, model: object, value: StoredT | AcceptedT) -> None: ...

    type EnumOrName[EnumT] = Coerced[EnumT, str]
    """An enum field that also accepts a member's name."""
    type TupleOrList[ItemT] = Coerced[tuple[ItemT, ...], Sequence[ItemT]]
    """A tuple field that also accepts a list."""
else:
    # At run time each evaluates to the stored type.

    class Coerced:
        def __class_getitem__(cls, types):
            return types[0]

    class EnumOrName:
        def __class_getitem__(cls, enum_type):
            return enum_type

    TupleOrList = tuple[TypeVar("ItemT"), ...]


def as_default(value: object) -> Any:
    """Return `value` as `Any`, for the default of a `Coerced`, `EnumOrName` or `TupleOrList`."""
    return value


class Identifier:
    """Marks a string as an exact-match key, whose GraphQL type is `ID`."""


class Targeted:
    """Marks a `character` as an action's target, which need not be the player's own."""


class ReadOnly:
    """Marks a state that an action reads but does not change, and that a character may lack."""


StateT = TypeVar("StateT", bound=State)
Read = Annotated[StateT | None, ReadOnly]


# Control characters, line separators and bidi overrides could forge a line in a chat or terminal.
PLAIN_TEXT = r"^[^\u0000-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069]*$"

# Strict, since pydantic would otherwise coerce `true` to 1.
Whole = Annotated[int, Field(strict=True)]
Flag = Annotated[bool, Field(strict=True)]
Number = Annotated[Whole, Field(ge=-limits.NUMBER, le=limits.NUMBER)]
Cost = Annotated[Whole, Field(ge=0, le=limits.COST)]
Text = Annotated[str, Field(strict=True, min_length=1, max_length=limits.TEXT_LENGTH)]
Line = Annotated[Text, Field(pattern=PLAIN_TEXT)]
Name = Annotated[
    str, Field(strict=True, min_length=1, max_length=limits.NAME_LENGTH, pattern=PLAIN_TEXT)
]
Id = Annotated[Name, Identifier]

Character = Annotated[
    Id | None,
    Field(
        description="In a session, the id of a stored character, which replaces the state."
        " Without one, a name for the summary and the receipt."
    ),
]
Target = Annotated[Character, Targeted]
By = Annotated[
    Id | None,
    Field(
        description="The character who acts, whom the summary names. In a session it is a stored"
        " character's id, and a player must pass it when a target is not their own."
    ),
]
Label = Annotated[
    Name | None, Field(description='Text for the summary and the receipt, such as "Fireball".')
]
