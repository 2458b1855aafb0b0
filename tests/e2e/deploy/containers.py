"""A container's command, run as a local process on a loopback port."""

import json
import subprocess

from tests.e2e.deploy.image import CONFIG, USER
from tests.helpers.servers import Server


class Container(Server):
    """The image run with `arguments` and `variables`, and none of the test's environment."""

    def __init__(self, image, directory, arguments=None, variables=None):
        super().__init__(directory)
        self.command = self._bind_to_loopback(
            image.build_command(arguments or json.loads(CONFIG["CMD"]))
        )
        translated = {
            name: image.translate_paths(value) for name, value in (variables or {}).items()
        }
        tmpdir_variable = {"TMPDIR": image.translate_paths("/tmp")}
        self._process_options = {
            "env": image.variables | tmpdir_variable | translated,
            "cwd": image.root,
            **USER,
        }

    def _bind_to_loopback(self, command):
        return [
            argument.replace("0.0.0.0", "127.0.0.1").replace(CONFIG["EXPOSE"], str(self.port))
            for argument in command
        ]

    def launch(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process_options,
            )

    def run_to_completion(self):
        self.http.close()
        subprocess.run(self.command, check=True, **self._process_options)

    @property
    def is_healthy(self):
        command = self._bind_to_loopback(json.loads(CONFIG["HEALTHCHECK"].partition("CMD")[2]))
        return subprocess.run(command, capture_output=True, **self._process_options).returncode == 0
