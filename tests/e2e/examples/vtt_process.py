"""The VTT example's client, as a Node process that a test sends commands to."""

import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.helpers.external_tools import find_program, wait_until


class VttProcess:
    def __init__(self, process):
        self.process, self.events = process, []

    def read_events(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))

    def send_command(self, name, **input):
        print(json.dumps([name, input]), file=self.process.stdin, flush=True)

    def get_events(self, event_type):
        return [event[event_type] for event in self.events if event_type in event]

    def wait_for(self, event_type, count=1):
        """Wait for `count` events of `event_type` and return them. Fail on an unexpected error."""

        def has_enough_events():
            assert event_type == "failed" or not self.get_events("failed"), self.events
            return len(self.get_events(event_type)) >= count

        wait_until(has_enough_events)
        return self.get_events(event_type)

    @property
    def receipts(self):
        return [message["flags"]["rollproof"]["receipt"] for message in self.get_events("chat")]


@contextmanager
def start_vtt_process(session, **options):
    """Yield a `VttProcess` that joins `session`, as its owner unless `options` has a token."""
    options = {"url": session.server.url, "id": session.id, "token": session.owner} | options
    command = [find_program("node"), Path(__file__).with_name("seat.mjs"), json.dumps(options)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        vtt = VttProcess(process)
        reader = threading.Thread(target=vtt.read_events)
        reader.start()
        try:
            yield vtt
        finally:
            process.kill()
            reader.join()
