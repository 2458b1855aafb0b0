"""Forks `rollproof` from a preloaded process, since imports dominate a server's startup time."""

import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress

PRELOADED = [
    "pytest",  # multiprocessing runs the main script's imports in each child.
    "rollproof_service.transports.http.uvicorn_protocols",
    "uvloop",
    "tests.helpers.preload",
]


def get_python_variables():
    """Return the PYTHON* environment variables, which affect what an interpreter imports."""
    return {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}


class ForkServer:
    """A multiprocessing fork server that has imported `PRELOADED`."""

    def __init__(self):
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(PRELOADED)
        self.python_variables = get_python_variables()

    @property
    def is_usable(self):
        """False while a test has changed what a new interpreter would import."""
        return get_python_variables() == self.python_variables

    def start(self, arguments, environment, log_file):
        """Fork `rollproof` as `run_command` describes, and return the process."""
        process = self.context.Process(
            target=run_command, args=(arguments, environment, log_file), daemon=True
        )
        process.start()
        return ForkedProcess(process)


def run_command(arguments, environment, log_file):
    """Run `rollproof` with `arguments` and `environment`, with output appended to `log_file`."""
    from rollproof_service.cli import main

    os.setsid()
    with log_file.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["rollproof", *arguments]
    main()


class ForkedProcess:
    """The subset of the `subprocess.Popen` interface that tests use."""

    def __init__(self, process):
        self._process, self.pid = process, process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("rollproof", timeout)
        return self.returncode

    def send_signal(self, signal_number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
