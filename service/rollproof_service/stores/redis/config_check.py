"""The startup check that Redis is configured not to lose sessions."""

import asyncio
from contextlib import suppress

from rollproof_service.settings import PREFIX
from rollproof_service.stores.redis.cluster import ClusterClient
from rollproof_service.stores.redis.lua_helpers import ConfigCheck
from rollproof_service.stores.redis.node import REDIS_ERRORS, CommandRouter, NodeClient, create_pool
from rollproof_service.stores.redis.options import parse_connection_options
from rollproof_service.stores.redis.scripts import FIND_CONFIG_PROBLEMS

RECOMMENDED_REDIS_COMMAND = (
    "redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction"
)


async def find_config_problem(url: str, use_cluster: bool, config_check: ConfigCheck) -> str | None:
    """Return a message if a primary at `url` fails `config_check`, or else None.

    `use_cluster` checks every primary of a cluster. An unreachable primary is skipped: the Lua
    scripts check it once it responds.
    """
    options = parse_connection_options(url, use_cluster)
    router: CommandRouter = (
        ClusterClient(options, lambda _: None)
        if use_cluster
        else NodeClient(create_pool(options, None), lambda _: None)
    )
    replies = []
    with suppress(*REDIS_ERRORS):
        command = "EVAL", FIND_CONFIG_PROBLEMS.source, 0, config_check
        pending_replies = [node.submit_command(command) for node in await router.get_primaries()]
        replies = await asyncio.gather(*pending_replies, return_exceptions=True)
    await router.close()
    problems = (reply for reply in replies if reply and isinstance(reply, bytes))
    if not (problem := next(problems, None)):
        return None
    return (
        f"{'a primary of this cluster' if use_cluster else 'this Redis'} {problem.decode()}."
        " Change that at run time and in its configuration file. Start a new Redis with"
        f" `{RECOMMENDED_REDIS_COMMAND}`."
        f" {PREFIX}REDIS_ACCEPT_LOSS=true skips only the append-only file check."
    )
