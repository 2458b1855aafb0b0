"""The manual's examples run, from the checkout and from an installed wheel."""

import re
import subprocess
import sys

import pytest

from tests.helpers.external_tools import ROOT, find_program

INSTALL_CHECK_SCRIPT = """
from rollproof import Caster, CastInput
from rollproof_client import Client

with Client("http://localhost:8000") as client:
    print(client.play(CastInput(caster=Caster(die="D8"), cost=3)).summary)

import importlib.resources, sys
assert "rollproof_service" not in sys.modules
assert (importlib.resources.files("rollproof_client") / "py.typed").is_file()
"""


def extract_examples(page):
    return "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))


def run_script(python, source, server, directory):
    command = [
        python,
        "-I",
        "-W",
        "error",
        "-c",
        source.replace("http://localhost:8000", server.url),
    ]
    return subprocess.check_output(command, cwd=directory, text=True)


@pytest.mark.slow
def test_client_guide_examples_run(server, tmp_path):
    output = run_script(
        sys.executable, extract_examples("docs/how-to/python-client.md"), server, tmp_path
    )
    assert re.search(r"\n3 Wizard player Bolt: Mira pays .*\n4 owner The session closes", output)
    assert "against 15, a " in output
    assert 3 <= int(output.split()[-1]) <= 18


def test_throw_reference_examples_run(server, tmp_path):
    output = run_script(
        sys.executable, extract_examples("docs/reference/throws.md"), server, tmp_path
    )
    assert re.fullmatch(r"Rolled 1d20: \d+\. Rolled 1d20: \d+\.\n", output)


@pytest.mark.slow
def test_installed_wheel_runs_tutorial(server, tmp_path):
    def run_uv(*arguments):
        subprocess.run([find_program("uv"), "--quiet", *arguments], cwd=tmp_path, check=True)

    run_uv("build", ROOT, "--out-dir", "dist")
    run_uv("venv", "--python", sys.executable, "venv")
    run_uv("pip", "install", "--python", "venv", *tmp_path.glob("dist/*.whl"))
    source = INSTALL_CHECK_SCRIPT + extract_examples("docs/tutorials/a-first-roll.md")
    output = run_script(tmp_path / "venv/bin/python", source, server, tmp_path)
    assert output.startswith("The caster pays 3 PP and rolls ")
