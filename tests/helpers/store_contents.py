"""Direct access to a store's contents."""

import sqlite3
from base64 import b64decode
from contextlib import closing


def load_dump(store, dump):
    """Load the `store` member of a fixture in tests/compatibility/format-*."""
    if store.nodes:
        for command in dump:
            parts = (b64decode(part["base64"]) if type(part) is dict else part for part in command)
            store.nodes[0].client.execute_command(*parts)
    else:
        with closing(sqlite3.connect(store.directory / "sessions.sqlite3")) as connection:
            connection.executescript("\n".join(dump))


def read_sessions(store):
    """Return each session's owner, snapshot, entries, request keys and annotations, by id."""

    async def read(backend):
        return {
            info.id: (
                info.owner,
                (await backend.load_session(info.id))._replace(possible_data_loss=False),
                await backend.read_entries(info.id, 0, 10**6, 10**9),
                await backend.get_annotations(info.id),
            )
            async for info in backend.iter_sessions()
        }

    return store.run(read)
