"""The base class of the REST and GraphQL handlers."""

from abc import ABC, abstractmethod
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from rollproof.core.errors import Refusal
from rollproof_service import metrics
from rollproof_service.api.service import ApiService
from rollproof_service.logs import log, mask_unexpected_error
from rollproof_service.request_context import RequestContext
from rollproof_service.transports.http.auth import Authenticator
from rollproof_service.transports.http.exchange import HttpExchange


class Handler(ABC):
    """An ASGI application that adds authentication, error handling, metrics and access logging."""

    name: str
    """The transport's name in metrics and logs."""

    def __init__(self, service: ApiService, auth: Authenticator, access_log: bool) -> None:
        self.service, self.auth, self._access_log = service, auth, access_log

    @abstractmethod
    async def handle_request(self, exchange: HttpExchange, context: RequestContext) -> None:
        """Respond to `exchange`, authenticated as `context`, or raise `Refusal`."""

    @abstractmethod
    async def send_error(self, exchange: HttpExchange, refusal: Refusal) -> None:
        """Respond to `exchange` with `refusal`, in this transport's error format."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, exchange, context = perf_counter(), HttpExchange(scope, receive, send), None
        try:
            context = self.auth.authenticate_request(exchange)
            await self.handle_request(exchange, context)
        except ClientDisconnect:
            return
        except Exception as error:
            refusal = error if isinstance(error, Refusal) else mask_unexpected_error(error)
            metrics.count_error(refusal)
            # A response that has started can only be aborted, which the server does on return.
            if not exchange.status:
                await self.send_error(exchange, refusal)

        seconds = None if exchange.streamed else perf_counter() - start_time
        # Metrics are public, and an operation in a session may be secret.
        operation = metrics.IN_SESSION if context and context.token else exchange.operation
        metrics.count_request(self.name, operation, exchange.status, seconds)
        if self._access_log:
            details = {
                "door": self.name,
                "operation": exchange.operation,
                "status": exchange.status,
                "seconds": seconds and round(seconds, 6),
                "key": context.key_name if context else "",
            }
            log.info("Request", extra={"details": details})
