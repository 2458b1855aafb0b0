"""Creating the store that the settings or a command-line address select."""

import asyncio
from pathlib import Path

from rollproof_service.settings import SettingError, Settings
from rollproof_service.stores.protocol import PortableStore, Store, StoreQuota
from rollproof_service.stores.redis.lua_helpers import ConfigCheck
from rollproof_service.stores.sqlite.store import SqliteStore

SQLITE_FILENAME = "sessions.sqlite3"


def create_store(settings: Settings) -> Store:
    """Return the store that `settings` select. It opens no file or connection until first used.

    Raises `SettingError` if the Redis URL is invalid.
    """
    quota = StoreQuota(
        settings.max_sessions, settings.max_sessions_per_key, settings.session_idle_seconds
    )
    if settings.redis_url is None:
        return SqliteStore(settings.data_dir / SQLITE_FILENAME, quota)

    # Imported here, since redis is large and most installations never use it.
    from rollproof_service.stores.redis.store import RedisStore

    try:
        url = settings.redis_url.get_secret_value()
        return RedisStore(url, settings.redis_cluster, quota, _get_config_check(settings))
    except ValueError as error:
        raise SettingError("redis_url", error) from None


def _get_config_check(settings: Settings) -> ConfigCheck:
    return "eviction" if settings.redis_accept_loss else "all"


def check_store_config(settings: Settings) -> None:
    """Raise `SettingError` if the store in `settings` is invalid or configured to lose sessions.

    An unreachable store passes the check.
    """
    create_store(settings)
    if settings.redis_url is None:
        return

    from rollproof_service.stores.redis.config_check import find_config_problem

    url = settings.redis_url.get_secret_value()
    if problem := asyncio.run(
        find_config_problem(url, settings.redis_cluster, _get_config_check(settings))
    ):
        raise SettingError("redis_url", problem)


def get_store_address(settings: Settings) -> str:
    """Return the Redis URL or SQLite file path in `settings`. A URL may contain a password."""
    url = settings.redis_url
    return url.get_secret_value() if url else str(settings.data_dir / SQLITE_FILENAME)


async def open_store(address: str) -> PortableStore:
    """Return a store with no quota for `address`, which is a SQLite file path or a Redis URL.

    Raises `ValueError` if the URL is invalid.
    """
    if "://" not in address:
        return SqliteStore(Path(address), StoreQuota(), auto_purge=False)

    from rollproof_service.stores.redis.cluster import is_cluster_node
    from rollproof_service.stores.redis.options import parse_connection_options
    from rollproof_service.stores.redis.store import RedisStore

    use_cluster = await is_cluster_node(parse_connection_options(address, use_cluster=False))
    return RedisStore(address, use_cluster, StoreQuota())
