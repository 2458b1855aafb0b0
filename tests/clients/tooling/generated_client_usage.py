"""Sends requests with the package `generated`, the output of openapi-python-client."""

import json
import sys
from importlib import import_module
from pathlib import Path

from generated import AuthenticatedClient, Client, models
from generated.api.sessions import session_entries

url, requests, session_id, token = sys.argv[1:]
summaries = []
for route, body in json.loads(requests).items():
    [path] = Path("generated/api").glob(f"*/{route.replace('-', '_')}.py")  # One package per tag.
    endpoint = import_module(".".join(path.with_suffix("").parts))
    arguments = getattr(models, f"{route.title().replace('-', '')}Arguments").from_dict(body)
    summaries.append(endpoint.sync(client=Client(url), body=arguments).summary)

page = models.PageArguments(id=session_id)
entries = session_entries.sync(client=AuthenticatedClient(url, token), body=page)
print(json.dumps([summaries, {entry.operation: type(entry.outcome).__name__ for entry in entries}]))
