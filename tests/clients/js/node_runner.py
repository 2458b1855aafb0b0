"""Runs the scripts in clients/js/test with Node, against a test's servers."""

import json
import os
import re
import subprocess

from tests.helpers.external_tools import ROOT, find_node

PACKAGE = ROOT / "clients/js"


def start_node_script(script, *flags, **parameters):
    """Start `script` with Node's `flags` and JSON `parameters`, and return the process."""
    return subprocess.Popen(
        [find_node(), *flags, PACKAGE / "test" / script],
        env=os.environ | {"TEST_PARAMETERS": json.dumps(parameters)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def run_node_tests(script, name_pattern=".*", callbacks=None, **parameters):
    """Run the tests in `script` that match `name_pattern`. They may invoke `callbacks` by name."""
    flags = ["--test-reporter=tap", f"--test-name-pattern=^{name_pattern}$"]
    lines = []
    with start_node_script(script, *flags, **parameters) as process:
        try:
            for line in process.stdout:
                lines.append(line)
                if line.startswith("@ "):
                    callbacks[line[2:].strip()]()
                    print(file=process.stdin, flush=True)
            output = "".join(lines)
            assert process.wait() == 0, output
        finally:
            process.kill()
    assert re.search(r"^# pass [1-9]", output, re.MULTILINE), output
