"""The README's two commands need no compiler, on the Python that `.python-version` selects."""

import tomllib
from collections import defaultdict

import pytest
from packaging import tags
from packaging.utils import parse_wheel_filename

from tests.helpers.external_tools import ROOT

LOCK = tomllib.loads((ROOT / "uv.lock").read_text("utf-8"))
PYTHON = tuple(map(int, (ROOT / ".python-version").read_text().split(".")))


def list_linux_platforms(machine):
    """Return the platform tags for glibc 2.31, which Debian 11 and Ubuntu 20.04 have."""
    return [f"manylinux{n}_{machine}" for n in (1, 2014, *(f"_2_{n}" for n in range(5, 32)))]


PLATFORMS = {
    "Linux": list_linux_platforms("x86_64"),
    "Linux on Arm": list_linux_platforms("aarch64"),
    "macOS": [*tags.mac_platforms((14, 0), "arm64")],
    "macOS on Intel": [*tags.mac_platforms((14, 0), "x86_64")],
    "Windows": ["win_amd64"],
}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_locked_packages_have_wheels(platform):
    wheel_tags = defaultdict(set)
    for package in LOCK["package"]:
        if "registry" in package["source"]:
            names = [wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", ())]
            wheel_tags[package["name"]].update(*(parse_wheel_filename(wheel)[3] for wheel in names))
    del wheel_tags["lark-parser"]  # It has no wheel, and is pure Python.
    del wheel_tags["uvloop" if platform == "Windows" else "pywin32"]  # It is not installed there.
    abi, platforms = [f"cp3{PYTHON[1]}"], PLATFORMS[platform]
    supported_tags = {
        *tags.cpython_tags(PYTHON, abi, platforms),
        *tags.compatible_tags(PYTHON, abi[0], platforms),
    }
    assert [
        name for name, package_tags in wheel_tags.items() if not package_tags & supported_tags
    ] == []
