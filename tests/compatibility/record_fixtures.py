"""Records a session in each store's current format.

Usage: python -m tests.compatibility.record_fixtures format-N
"""

import json
import sqlite3
import sys
import tempfile
from base64 import b64encode
from contextlib import closing
from pathlib import Path

from tests.compatibility.session_reader import hash_log
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import play_with_throws
from tests.helpers.stores import run_store


def dump_sqlite(store):
    with closing(sqlite3.connect(store.directory / "sessions.sqlite3")) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        return [*db.iterdump(), f"PRAGMA user_version = {version};"]


def dump_redis(store):
    redis, commands = store.nodes[0].client, []
    for key in sorted(redis.keys()):
        if redis.type(key) == b"hash":
            commands += [["HSET", key, *pair] for pair in redis.hgetall(key).items()]
        elif redis.type(key) == b"stream":
            commands += [
                ["XADD", key, position, *entry.popitem()] for position, entry in redis.xrange(key)
            ]
        elif redis.type(key) == b"string":
            commands.append(["SET", key, redis.get(key)])
        else:
            commands += [
                ["ZADD", key, position, name]
                for name, position in redis.zrange(key, 0, -1, withscores=True)
            ]
    return [[*map(encode_argument, command)] for command in commands]


def encode_argument(argument):
    try:
        return argument.decode() if isinstance(argument, bytes) else argument
    except UnicodeDecodeError:
        return {"base64": b64encode(argument).decode()}


def play_session(server):
    """Log every entry type but the closing, with every way to seal or reveal one."""
    session = SessionDriver(server, name="A stored evening", allowFaces=True)
    session.play_every_operation()
    fixture = {"replaced": {"owner": session.owner, "viewer": session.viewer}}
    rotated = session.perform("rotate-token", {"role": "OWNER"})
    session.owner, session.viewer = rotated["token"], rotated["viewerToken"]
    player = session.invite("Still playing", operations=["resolveCast", "rollDice"], faces=True)
    session.roll(token=player, secret=True, dice={"faces": [20]})
    session.perform("resolve-hit", {"character": "ogre"})
    secret_sequence = session.roll(secret=True)["receipt"]["sequence"]
    session.perform("reveal-entries", {"sequences": [secret_sequence]})
    session.perform("roll-dice", {"notation": "60d6"})  # Too large to be compressed.
    fixture["call"] = (thrower := play_with_throws(session)).receive_call(secret=True)
    fixture["thrower"] = {"token": thrower.token, "secret": thrower.secret.hex()}
    readers = {"owner": session.owner, "viewer": session.viewer, "player": player}
    fixture |= {"id": session.id, **readers, "answer": session.roll(requestId="to be retried")}
    fixture["exports"] = {
        reader: hash_log(session.export_log(token=token)) for reader, token in readers.items()
    }
    return fixture | {
        "session": session.get_state(),
        "keys": server.keys.as_jwks(),
    }, session.export_log()


def record_fixture(store_type, dump, output_directory):
    with (
        tempfile.TemporaryDirectory() as directory,
        run_store(store_type, Path(directory)) as store,
    ):
        with store.create_server() as server:
            fixture, log = play_session(server)
        (output_directory / f"{store_type}.log").write_text("".join(f"{token}\n" for token in log))
        text = json.dumps(fixture | {"store": dump(store)}, indent=1)
        (output_directory / f"{store_type}.json").write_text(text + "\n")


if __name__ == "__main__":
    fixtures = Path(__file__).with_name(sys.argv[1])
    fixtures.mkdir()
    record_fixture("sqlite", dump_sqlite, fixtures)
    record_fixture("redis", dump_redis, fixtures)
