"""Earlier releases, installed from the git history with their own locked dependencies."""

import fcntl
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.helpers.external_tools import ROOT, find_program, skip_or_fail
from tests.helpers.servers import COMMAND, build_environment

RELEASE_COMMITS = {"0.2.0": "acc73f2", "0.3.0": "06812fc"}
COMPATIBILITY_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Release:
    source: Path
    python: Path | str

    @property
    def command(self):
        """The CLI command. Without -I, Python could import the checkout instead of the release."""
        return COMMAND if self is CURRENT else [self.python, "-I", "-m", "rollproof_service"]

    def run_probe(self, function_name, *arguments):
        """Call a function of probe.py in this release's Python."""
        return _run_with_json(
            [self.python, "-I", COMPATIBILITY_DIRECTORY / "probe.py", function_name], arguments
        )


CURRENT = Release(ROOT, sys.executable)


def _run_with_json(command, arguments):
    stdout = subprocess.check_output(
        command, input=json.dumps(arguments), env=build_environment(), text=True
    )
    return json.loads(stdout)


def install_release(directory, version="0.2.0"):
    """Install release `version` under `directory`, which parallel workers share."""
    commit = RELEASE_COMMITS[version]
    uv, git, source = find_program("uv"), find_program("git"), directory / commit
    release, marker_file = Release(source, source / ".venv/bin/python"), source / "installed"
    with (directory / f"{commit}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker_file.exists():
            archive = subprocess.run([git, "archive", commit], cwd=ROOT, capture_output=True)
            if archive.returncode:
                skip_or_fail(f"a git clone whose history has commit {commit}")
            source.mkdir(exist_ok=True)
            subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
            options = "--quiet", "--locked", "--no-dev", "--no-editable", "--python", sys.executable
            environment = build_environment() | {"UV_PROJECT_ENVIRONMENT": str(source / ".venv")}
            subprocess.run([uv, "sync", *options], cwd=source, env=environment, check=True)
            marker_file.touch()
    assert Path(release.run_probe("get_package_path")).is_relative_to(source / ".venv")
    return release
