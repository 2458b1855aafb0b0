"""A real nginx process."""

import subprocess
from contextlib import contextmanager

from tests.helpers.external_tools import find_program

TEMP_PATHS = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"


@contextmanager
def run_nginx(directory, http_block):
    """Run nginx in `directory` with `http_block` as its configuration, and yield the process."""
    paths = "".join(f"{name}_temp_path {name};" for name in TEMP_PATHS)
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; user root; pid pid; events {}"
        f"http {{ access_log off; {paths}\n{http_block} }}"
    )
    command = [find_program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()
