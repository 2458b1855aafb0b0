"""The command line. Exit codes: 0 for success, 1 for a failure, and 2 for a usage error."""

from rollproof.core.rule_system import RulebookError
from rollproof_service.cli.console import exit_with_error
from rollproof_service.settings import SettingError


def main() -> None:
    """Run the command in `sys.argv`. Exit with 2 if a setting or a plug-in is invalid."""
    try:
        # Imported here, since building the commands loads the plug-ins, which may raise.
        from rollproof_service.cli.commands import app

        app(prog_name="rollproof")
    except (RulebookError, SettingError) as error:
        exit_with_error(str(error))
