"""The command line, run in the test's own process."""

from unittest.mock import patch

from typer.testing import CliRunner

from rollproof_service.cli.commands import app
from tests.helpers.servers import build_environment


def run_cli(settings, *arguments):
    """Run `rollproof ARGUMENTS` with only these settings, and return the runner's result."""
    with patch("os.environ", build_environment(**settings)):
        return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
