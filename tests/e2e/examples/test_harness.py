"""examples/harness, run as a project of its own."""

import shutil
import subprocess
import sys

import pytest

from examples.harness.test_duel import KNIGHT
from rollproof import HitInput, SeededDice, play
from tests.helpers.external_tools import ROOT

PROBES = """
def test_prints_faces(dice):
    print("faces", [dice.roll(20, "DICE") for _ in range(10)])

def test_leaves_face_unused(faces):
    faces(1, 2).roll(6, "DICE")
"""


@pytest.fixture
def harness(tmp_path):
    return shutil.copytree(ROOT / "examples" / "harness", tmp_path / "harness")


def run_pytest(directory, *options):
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-Werror", *options]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_harness_tests_pass(harness):
    result = run_pytest(harness)
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_seed_option_and_unused_face(harness):
    (harness / "test_probes.py").write_text(PROBES)

    def roll_faces(seed):
        output = run_pytest(harness, "test_probes.py", "-s", f"--seed={seed}").stdout
        assert "remove the 1 face left over" in output
        assert "2 passed, 1 error" in output
        return next(line for line in output.splitlines() if " faces [" in line)

    assert roll_faces("red") == roll_faces("red") != roll_faces("blue")


def test_server_matches_seeded_dice(server):
    hit = HitInput(combatant=KNIGHT, hits=5)
    local = play(hit, SeededDice("the bridge"))
    remote = server.post_ok("resolve-hit", input=hit.as_input(), dice={"seed": "the bridge"})
    assert remote["rolls"] == [roll.as_output() for roll in local.rolls]
    assert remote["outcome"] == local.outcome.as_output()
