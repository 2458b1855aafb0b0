import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.e2e.deploy.image import Image
from tests.helpers.external_tools import ROOT, find_program


@pytest.fixture(scope="session")
def built_image():
    # Not in pytest's temporary directory, which the image's user cannot access.
    with tempfile.TemporaryDirectory(prefix="rollproof-image-") as root:
        image = Image(Path(root))
        image.build()
        yield image


@pytest.fixture
def image(built_image):
    """The image with nothing mounted."""
    yield built_image
    for directory in set(built_image.root.iterdir()) - {built_image.installed.parent}:
        shutil.rmtree(directory)


@pytest.fixture
def compose(tmp_path):
    """Return a function that parses the Compose file with Compose, given a .env's settings."""
    command = [
        find_program("docker-compose"),
        "--file",
        "compose.yaml",
        "config",
        "--format",
        "json",
    ]
    shutil.copy(ROOT / "deploy" / "compose.yaml", tmp_path)

    def read_config(**settings):
        if settings:
            (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        environment = {"PATH": os.defpath, "HOME": str(tmp_path)}
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (process.returncode, process.stderr) == (0, "")
        return json.loads(process.stdout)

    return read_config
