"""A program written against the last release, which every later release must be able to run.

It calls the function that its argument names, with JSON arguments from stdin, and prints JSON.
"""

import importlib
import inspect
import json
import sys
from enum import EnumType
from typing import get_origin

from pydantic import BaseModel

import rollproof
from rollproof import ACTIONS, Refusal, SeededDice, validate

SERVICE = ["rollproof_service.app:create_app", "rollproof_service.settings:Settings"]
VARIADIC_NAMES = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
"""A caller cannot refer to a variadic parameter by its name, so the name is not compared."""


def get_package_path():
    return rollproof.__file__


def play_actions(actions):
    return [_play_action(*action) for action in actions]


def _play_action(operation, action_input, seed):
    try:
        result = rollproof.play(validate(ACTIONS[operation].input, action_input), SeededDice(seed))
    except Refusal as refusal:
        return {"error_code": refusal.code, "field": refusal.field}
    return {
        "rolls": [[roll.sides, roll.face, roll.purpose] for roll in result.rolls],
        "outcome": result.outcome.as_output(),
        "summary": result.summary,
    }


def list_public_names():
    """Return each public name, as module:name or module:Class.member."""
    names = [*SERVICE]
    for module in map(importlib.import_module, ["rollproof", "rollproof_client"]):
        for name in module.__all__:
            value = getattr(module, name)
            is_project_class = inspect.isclass(value) and value.__module__.startswith("rollproof")
            members = (
                [member for member in vars(value) if member[0] != "_"] if is_project_class else []
            )
            names += [f"{module.__name__}:{name}"]
            names += [
                f"{module.__name__}:{name}.{member}" for member in members if "model_" not in member
            ]
    return names


def get_signatures(names):
    """Return the parameters of each of `names` that exists, as [name, kind, default], or None."""
    signatures = {}
    for name in names:
        try:
            signatures[name] = _get_parameters(_resolve_name(name))
        except ImportError, AttributeError:
            continue
    return signatures


def _resolve_name(name):
    module, _, path = name.partition(":")
    value = importlib.import_module(module)
    for part in filter(None, path.split(".")):
        annotated = inspect.isclass(value) and any(
            part in inspect.get_annotations(base) for base in value.__mro__
        )
        value = getattr(value, part, None) if annotated else getattr(value, part)
    return value


def _get_parameters(value):
    if inspect.isclass(value) and issubclass(value, BaseModel):
        return [
            [name, "KEYWORD_ONLY", None if field.is_required() else _format_default(field.default)]
            for name, field in value.model_fields.items()
        ]
    if not callable(value) or isinstance(value, EnumType) or get_origin(value):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # An exception that keeps the built-in constructor.
        return None
    return [
        [
            VARIADIC_NAMES.get(parameter.kind.name, parameter.name),
            parameter.kind.name,
            None if parameter.default is parameter.empty else _format_default(parameter.default),
        ]
        for parameter in parameters
    ]


def _format_default(default):
    try:
        return json.dumps(default)
    except TypeError:
        return type(default).__name__


def list_commands():
    """Return each command's arguments and flags, and whether they are required."""
    from typer.main import get_command

    from rollproof_service.cli.commands import app

    return {
        name: {
            flag: parameter.required
            for parameter in command.params
            for flag in _list_flags(parameter)
        }
        for name, command in get_command(app).commands.items()
    }


def _list_flags(parameter):
    return [*parameter.opts, *parameter.secondary_opts]


if __name__ == "__main__":
    json.dump(globals()[sys.argv[1]](*json.load(sys.stdin)), sys.stdout)
