"""Makes plug-ins discoverable by entry point, without a package installer."""

import os
from pathlib import Path

from tests.helpers.external_tools import ROOT
from tests.helpers.servers import COMMAND

EXAMPLE = ROOT / "examples/custom_system"
TESTS = Path(__file__).parent


def create_plugin_site(directory, **entry_points):
    """Write package metadata with `entry_points` into `directory`, and return it for sys.path."""
    dist_info = directory / "a_game-1.0.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: a-game\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in entry_points.items()]
    (dist_info / "entry_points.txt").write_text("\n".join(["[rollproof.systems]", *lines]))
    return directory


def build_plugin_command(directory, **entry_points):
    """Return the `rollproof` command with `entry_points`, modules in `EXAMPLE` or `TESTS`."""
    path = os.pathsep.join(
        map(str, [create_plugin_site(directory, **entry_points), EXAMPLE, TESTS])
    )
    return ["env", f"PYTHONPATH={path}", *COMMAND]
