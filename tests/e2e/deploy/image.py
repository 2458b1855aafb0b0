"""Builds the Dockerfile without a Docker engine, with a directory as the file system's root."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from string import Template

from tests.helpers.external_tools import ROOT, skip_or_fail
from tests.helpers.servers import build_environment

IMAGE_PATH_PATTERN = re.compile(r"(?<![\w/.])/(?=(src|opt|data|tmp)\b)")
CONTEXT = (ROOT / ".dockerignore").read_text().splitlines()
IGNORED = shutil.ignore_patterns(*(line[3:] for line in CONTEXT if line.startswith("**/")))


def _parse_stages():
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    stages = re.split("^FROM .*", text, flags=re.M)[1:]
    return [re.findall("^([A-Z]+) (.*)", stage, re.M) for stage in stages]


BUILD_STAGE, LAST_STAGE = _parse_stages()
CONFIG = dict(LAST_STAGE)


def _get_user_options():
    """Return the subprocess options that switch to the image's user, or none unless run as root."""
    if os.geteuid():
        return {}
    user, group = map(int, CONFIG["USER"].split(":"))
    return {"user": user, "group": group, "extra_groups": []}


USER = _get_user_options()


def _find_base_python():
    """Return a Python that the image's user can run, which excludes one in root's home."""
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        probe = [python, "-c", "import sys; assert sys.version_info >= (3, 14)"]
        with suppress(OSError, subprocess.CalledProcessError):
            subprocess.run(probe, check=True, capture_output=True, cwd="/", **USER)
            return python
    return skip_or_fail("a Python 3.14 or later that any user may run")


class Image:
    def __init__(self, root):
        self.root = root
        self.variables = self._parse_variables(CONFIG["ENV"], {"PATH": os.defpath})

    def translate_paths(self, text):
        return IMAGE_PATH_PATTERN.sub(f"{self.root}/", text)

    def _parse_variables(self, instruction, inherited):
        pairs = (pair.split("=", 1) for pair in shlex.split(self.translate_paths(instruction)))
        return inherited | {name: Template(value).substitute(inherited) for name, value in pairs}

    def build(self):
        base, directory = self.root / "base", self.root
        subprocess.run([sys.executable, "-m", "venv", base], check=True)
        path = f"{base}/bin:{os.defpath}"
        variables = build_environment() | {"PATH": path, "UV_PYTHON": _find_base_python()}
        for instruction, operands in BUILD_STAGE:
            match instruction:
                case "ENV":
                    variables = self._parse_variables(operands, variables)
                case "WORKDIR":
                    directory = Path(self.translate_paths(operands))
                    directory.mkdir()
                case "COPY":
                    *sources, target = operands.split()
                    for source in sources:
                        _copy_from_context(source, directory / target)
                case "RUN":
                    subprocess.run(["sh", "-c", operands], cwd=directory, env=variables, check=True)
                case _:
                    raise NotImplementedError(instruction)

        # The last stage copies one directory, without the sources and the build tools.
        _, source_path, target_path = self.translate_paths(CONFIG["COPY"]).split()
        self.installed = Path(source_path).rename(target_path)
        shutil.rmtree(base)
        shutil.rmtree(directory)
        self.root.chmod(0o755)

    def mount(self, target):
        """Create and return an empty directory at `target` that the image's user can write to."""
        directory = Path(self.translate_paths(target))
        directory.mkdir(0o700)
        if USER:
            os.chown(directory, USER["user"], USER["group"])
        return directory

    def build_command(self, arguments):
        return [*json.loads(CONFIG["ENTRYPOINT"]), *map(self.translate_paths, arguments)]


def _copy_from_context(source, target):
    assert f"!{source}" in CONTEXT, f".dockerignore keeps {source} out of the build"
    if (ROOT / source).is_dir():
        shutil.copytree(ROOT / source, target, ignore=IGNORED)
    else:
        shutil.copy(ROOT / source, target)
