"""Rolling a store back under a running server, to simulate the loss of its newest entries."""

import sqlite3
from contextlib import closing
from secrets import token_hex


def create_restore_point(store, session_id):
    """Copy the stored data of `session_id`, and return a function that restores the copy.

    With SQLite, the copy is of the entire database.
    """
    if store.nodes:
        redis = store.nodes[0].client
        dumps = {key: redis.dump(key) for key in redis.keys(f"*{session_id}*")}

        def restore_keys():
            with redis.pipeline() as transaction:
                for key, dump in dumps.items():
                    transaction.restore(key, 0, dump, replace=True)
                transaction.execute()

        return restore_keys

    backup_path = store.directory / f"{token_hex(8)}.backup"
    _copy_database(store.address, backup_path)
    return lambda: _copy_database(backup_path, store.address)


def _copy_database(source_path, target_path):
    with (
        closing(sqlite3.connect(source_path)) as source,
        closing(sqlite3.connect(target_path)) as target,
    ):
        source.backup(target)
