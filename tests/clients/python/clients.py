"""Creates either client with a blocking interface, so that one test can run on both."""

import asyncio
import inspect
import threading
from contextlib import contextmanager

import httpx

from rollproof import Caster, CastInput
from rollproof_client import AsyncClient, AsyncSession, Client

CAST = CastInput(caster=Caster(die="D8"), cost=3)


def create_plain_http_client(client_type=httpx.Client, **options):
    """Return an HTTP client without TLS certificates, which are slow to load."""
    return client_type(trust_env=False, verify=False, **options)


class _BlockingAdapter:
    """Wraps an asyncio object, and runs its methods on `loop` in another thread."""

    def __init__(self, inner, loop):
        self._inner, self._loop = inner, loop

    def __getattr__(self, name):
        member = getattr(self._inner, name)
        if inspect.isasyncgenfunction(member):
            return lambda *args, **kwargs: self._iter_entries(member(*args, **kwargs))
        if inspect.iscoroutinefunction(member):
            return lambda *args, **kwargs: self._run_awaitable(member(*args, **kwargs))
        return member

    def _run_awaitable(self, awaitable):
        async def await_result():
            return await awaitable

        result = asyncio.run_coroutine_threadsafe(await_result(), self._loop).result()
        return _BlockingAdapter(result, self._loop) if isinstance(result, AsyncSession) else result

    def _iter_entries(self, entries):
        try:
            while entry := self._run_awaitable(anext(entries, None)):
                yield entry
        finally:
            if self._loop.is_running():
                self._run_awaitable(entries.aclose())


def create_sync_client(url, **options):
    return Client(url, http=create_plain_http_client(), **options)


@contextmanager
def create_async_client(url, **options):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    client = _BlockingAdapter(
        AsyncClient(url, http=create_plain_http_client(httpx.AsyncClient), **options), loop
    )
    try:
        yield client
    finally:
        client._run_awaitable(loop.shutdown_asyncgens())
        client.close()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
