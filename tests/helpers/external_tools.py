"""External programs, ports, certificates and polling for tests."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from secrets import token_hex

import pytest

ROOT = Path(__file__).parents[2]
NODE_MODULES = ROOT / "node_modules"
TSC = ROOT / "clients/js/node_modules/typescript/bin/tsc"


def skip_or_fail(requirement):
    """Skip the test because `requirement` is missing, or fail it in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {requirement}")
    pytest.skip(f"these tests need {requirement}")


def find_program(*names):
    """Return the path of the first of `names` on the PATH, or call `skip_or_fail`."""
    return next(filter(None, map(shutil.which, names)), None) or skip_or_fail(
        f"{names[0]} on the PATH"
    )


def find_node():
    """Return the path of Node, or call `skip_or_fail` if it or the npm packages are missing."""
    node_path = find_program("node")
    if not (NODE_MODULES / "eslint").is_dir():
        skip_or_fail("`npm ci` to be run")
    return node_path


def reserve_port():
    """Return a port in TIME_WAIT, which a server can bind but the kernel will not reassign."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()
    return address[1]


def create_certificate(directory, name):
    """Write a self-signed certificate and its key to `directory`, and return both paths.

    `name` is the subject alternative name, such as "IP:127.0.0.1".
    """
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    request = (
        f"req -x509 -nodes -newkey ed25519 -subj /CN={token_hex(4)} -addext subjectAltName={name}"
    )
    command = [find_program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def wait_until(predicate, timeout=60):
    """Poll `predicate` and return its first truthy result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"{predicate!r} was still false after {timeout} s"
        time.sleep(0.03)
    return result
