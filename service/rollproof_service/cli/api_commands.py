"""Commands that run an API endpoint or a query in this process, with no server."""

import asyncio
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from rich.console import Console

from rollproof.core.errors import Refusal, UserError, over_limit
from rollproof.core.house_rules import apply_house_rules
from rollproof.core.rule_system import CliCommand, Question
from rollproof.core.text import quote
from rollproof.dice.probability.roll_enumeration import DEFAULT_BUDGET
from rollproof.registry.rulebook import installed
from rollproof_service.api.endpoints import Endpoint
from rollproof_service.cli.charts import render_chart
from rollproof_service.cli.console import exit_with_error, open_input, print_json
from rollproof_service.request_context import RequestContext
from rollproof_service.service_factory import create_api_service, load_server_house_rules
from rollproof_service.settings import read_settings
from rollproof_service.transports.input.coercion import validate_leniently
from rollproof_service.transports.input.files import read_requests
from rollproof_service.transports.input.json_parser import parse_json

EVALUATIONS_PER_PROGRESS_UPDATE = 5_000

JsonOption = Annotated[
    bool, typer.Option("--json", help="Print JSON, even where there is a chart.")
]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]


def build_endpoint_command(endpoint: Endpoint, has_chart: bool) -> Callable[..., None]:
    """Return a Typer command that runs `endpoint` on REST request bodies read from a file.

    With `has_chart`, the command prints a chart unless it gets `--json`.
    """

    def run_endpoint(
        file: Annotated[str, typer.Argument(help="One JSON body, or one per line. - is stdin.")],
        token: Annotated[
            str | None, typer.Option(envvar="ROLLPROOF_TOKEN", help="A session's token.")
        ] = None,
        as_json: JsonOption = False,
    ) -> None:
        as_chart = has_chart and not as_json
        try:
            exit_code = asyncio.run(
                _execute_request_bodies_and_print(
                    endpoint, read_requests(open_input(file)), token, as_chart
                )
            )
        except Refusal as request_error:
            _print_errors(endpoint, request_error, as_json=True, line_number=None)
            exit_code = 1
        raise typer.Exit(exit_code)

    return run_endpoint


async def _execute_request_bodies_and_print(
    endpoint: Endpoint, bodies: Iterable[tuple[int | None, str]], token: str | None, as_chart: bool
) -> int:
    """Execute every body in order, even after an error, and return the exit code."""
    service, exit_code = create_api_service(read_settings()), 0
    try:
        for line_number, body in bodies:
            try:
                if len(body.encode()) > endpoint.body_limit:
                    raise over_limit(
                        f"The body is over the limit of {endpoint.body_limit:,} bytes."
                    )
                arguments = validate_leniently(endpoint.arguments, parse_json(body))
                with _show_odds_progress() as progress:
                    context = RequestContext(token=token, progress=progress)
                    result = await endpoint.execute(service, arguments, context)
            except Refusal as request_error:
                _print_errors(
                    endpoint, request_error, as_json=not as_chart, line_number=line_number
                )
                exit_code = 1
            else:
                _print_result(result, as_chart, indent=line_number is None)
    finally:
        await service.store.close()
    return exit_code


@contextmanager
def _show_odds_progress() -> Iterator[Callable[[int], None]]:
    """Yield a callback that shows the progress of a long odds calculation on a terminal."""
    status = Console(stderr=True).status("")

    def update_status(evaluation_count: int) -> None:
        if not evaluation_count % EVALUATIONS_PER_PROGRESS_UPDATE:
            status.update(
                f"Evaluated the rule {evaluation_count:,} times, of at most {DEFAULT_BUDGET:,}"
            )
            status.start()

    try:
        yield update_status
    finally:
        status.stop()


def _print_result(result: Any, as_chart: bool, indent: bool = True) -> None:
    if as_chart:
        Console().print(render_chart(result))
    else:
        print_json(result, indent)


def _print_errors(
    endpoint: Endpoint, request_error: Refusal, as_json: bool, line_number: int | None
) -> None:
    for error in request_error.errors:
        print(
            f"{f'line {line_number}: ' if line_number else ''}{error.code}: {error.message}",
            file=sys.stderr,
        )
    if as_json:
        errors = {"errors": [error.as_output() for error in request_error.errors]}
        print_json(
            endpoint.build_error_payload(request_error) if endpoint.mutates else errors,
            indent=line_number is None,
        )


def _format_option_error(
    error: UserError, command: CliCommand, option_values: dict[str, str | None]
) -> str:
    """Return the message of `error` with the option's name, and its value as it was typed."""
    for option, field in command.options.items():
        if error.message.startswith(f"{field} "):
            message = option + error.message.removeprefix(field)
            if match := re.search(r', got (".*")\.$', message):
                return f"{message[: match.start(1)]}{quote(option_values[field] or '')}."
            return message
    return error.message


def build_query_command(query: Question[Any], command: CliCommand) -> Callable[..., None]:
    """Return a Typer command that runs `query`, with the options that `command` declares."""

    def run_query(
        as_json: JsonOption, as_csv: CsvOption = False, **option_values: str | None
    ) -> None:
        if as_json and as_csv:
            exit_with_error("--json and --csv are mutually exclusive")
        try:
            query_input = validate_leniently(query.input, option_values)
            result = query.ask(apply_house_rules(query_input, load_server_house_rules(installed())))
        except Refusal as request_error:
            messages = (
                _format_option_error(error, command, option_values)
                for error in request_error.errors
            )
            exit_with_error(" ".join(messages))
        if as_csv and command.format_csv:
            sys.stdout.buffer.write(command.format_csv(result).encode())
        else:
            _print_result([row.as_output() for row in result], as_chart=not as_json)

    descriptions = {field.alias: field.description for field in query.input.model_fields.values()}
    options = [
        Parameter(
            field,
            Parameter.KEYWORD_ONLY,
            default=typer.Option(
                None, option, help=descriptions[field], metavar=option[2:].upper()
            ),
            annotation=str | None,
        )
        for option, field in command.options.items()
    ]
    as_json = Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=JsonOption)
    if command.format_csv:
        options.append(as_json.replace(name="as_csv", annotation=CsvOption))
    run_query.__signature__ = Signature([*options, as_json])  # type: ignore[attr-defined]
    return run_query
