"""The operator's guides, whose shell blocks the tests run verbatim."""

import os
import re
import subprocess
import sysconfig

from tests.helpers.external_tools import ROOT
from tests.helpers.servers import build_environment

PAGES = ("deploying", "stores", "backups", "keys", "monitoring")
MANUAL = "".join((ROOT / "docs/how-to" / f"{page}.md").read_text("utf-8") for page in PAGES)


def get_section(heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", MANUAL, re.M | re.S)[1]


def run_documented_steps(heading, directory, settings=None, **variables):
    """Run the one shell block under `heading` in `directory`, with `settings` and `variables`."""
    (steps,) = re.findall("```sh\n(.*?)```", get_section(heading), re.S)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = build_environment(**settings or {}) | {
        name: str(value) for name, value in variables.items()
    }
    directory.mkdir(exist_ok=True)
    subprocess.run(
        ["sh", "-ec", steps], cwd=directory, env=environment | {"PATH": path}, check=True
    )
