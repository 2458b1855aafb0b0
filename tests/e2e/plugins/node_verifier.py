"""The browser's verifier, run in Node."""

import json
import subprocess
from base64 import b64encode

from tests.helpers.external_tools import find_program
from tests.helpers.node_process import MODULE
from tests.helpers.servers import KEY

SCRIPT = """
    import { readFileSync } from "node:fs";
    const { module, keys, logs } = JSON.parse(readFileSync(0));
    const { verifyLog } = await import(`data:text/javascript;base64,${module}`);
    console.log(JSON.stringify(await Promise.all(logs.map((log) => verifyLog(log, keys)))));
"""


def get_node_failures(*logs):
    """Return the names of the failed checks for each of `logs`."""
    request = {"module": b64encode(MODULE).decode(), "keys": KEY.public.as_jwks(), "logs": logs}
    command = [find_program("node"), "--input-type=module", "--eval", SCRIPT]
    reports = subprocess.check_output(command, input=json.dumps(request), text=True)
    return [report["failed"] for report in json.loads(reports)]
