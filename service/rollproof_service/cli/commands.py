"""The Typer application, with the operator's commands and one for each API endpoint."""

from importlib.metadata import version
from typing import Annotated, Any

import typer
from rich.markup import escape
from typer.core import TyperGroup

from rollproof.core.rule_system import RulebookError
from rollproof.core.text import escape_unprintable
from rollproof.registry.rulebook import BUILT_IN, Rulebook, installed
from rollproof_service.api.endpoints import build_endpoints
from rollproof_service.cli import api_commands, backups, keys, mcp, server, stores, verify, witness

app = typer.Typer(
    help="A rules service for tabletop games that shows every die and signs every outcome.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"rollproof {version('rollproof')}")
        raise typer.Exit


@app.callback()
def _define_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


COMMANDS = (
    server.serve,
    verify.verify,
    witness.witness,
    mcp.mcp,
    keys.keygen,
    keys.keys,
    keys.rotate_key,
    keys.dice_secret,
    server.schema,
    stores.sessions,
    stores.copy_store,
    backups.backup,
    backups.restore,
)


def _add_commands(rulebook: Rulebook) -> None:
    for command in COMMANDS:
        app.command()(command)
    for query in rulebook.look_ups.values():
        if cli_command := query.command:
            app.command(cli_command.name, help=cli_command.description)(
                api_commands.build_query_command(query, cli_command)
            )
    for endpoint in build_endpoints(rulebook).values():
        if endpoint.name == "sessions":
            continue  # It needs an admin key. The operator's command of that name replaces it.
        panel = "Mutations" if endpoint.mutates else "Queries"
        app.command(endpoint.slug, help=endpoint.description, rich_help_panel=panel)(
            api_commands.build_endpoint_command(endpoint, has_chart=endpoint.name in rulebook.odds)
        )


try:
    _add_commands(installed())
except RulebookError as error:
    # Help and the key commands work without the plug-ins. Other commands report this error.
    _add_commands(BUILT_IN)
    app.info.epilog = escape(escape_unprintable(str(error)))

    class _PluginErrorGroup(TyperGroup):
        def get_command(self, ctx: Any, name: str) -> Any:
            return super().get_command(ctx, name) or installed()  # It raises the error again.

    app.info.cls = _PluginErrorGroup
