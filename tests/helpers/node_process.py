"""A Node subprocess that evaluates JavaScript expressions against one imported module."""

import json
import os
import subprocess

from rollproof_service.transports.static.assets import bundle_modules
from tests.helpers.external_tools import ROOT, find_program

MODULE = bundle_modules(ROOT / "clients/js/verify")
WITHOUT_WEBCRYPTO = f"""
    import "data:text/javascript,Object.defineProperty(crypto, 'subtle', {{ value: undefined }})";
    export * from "{(ROOT / "clients/js/verify/index.js").as_uri()}";
""".encode()
EVAL_LOOP_SCRIPT = """
    import { createInterface } from "node:readline";
    import * as m from "./verify.mjs";
    for await (const line of createInterface({ input: process.stdin })) {
      const [code, a] = JSON.parse(line);
      const result = eval(`async (m, a) => ${code}`)(m, a);
      const pair = await result.then((value) => [null, value], (error) => [error.stack, null]);
      console.log(JSON.stringify(pair));
    }
"""


class NodeProcess(subprocess.Popen):
    """Runs Node in `directory` with the module `source`, by default rollproof-verify.js.

    `environment` holds additional environment variables.
    """

    def __init__(self, directory, source=None, **environment):
        (directory / "verify.mjs").write_bytes(source or MODULE)
        command = [find_program("node"), "--input-type=module", "-e", EVAL_LOOP_SCRIPT]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__(
            command, cwd=directory, env=os.environ | environment, encoding="utf-8", **pipes
        )

    def run(self, code, argument):
        """Evaluate the expression `code`, with the module as `m` and `argument` as `a`."""
        print(json.dumps([code, argument]), file=self.stdin, flush=True)
        error, value = json.loads(self.stdout.readline())
        assert error is None, error
        return value
