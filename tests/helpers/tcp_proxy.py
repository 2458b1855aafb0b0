"""A loopback TCP proxy for a test's own server, which can drop replies or change its target."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        self.is_dropping = False
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.target)) as upstream,
        ):
            threading.Thread(target=self.relay_replies, args=[upstream], daemon=True).start()
            while data := self.request.recv(65_536):
                self.is_dropping = self.is_dropping or self.server.should_drop(data)
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_RDWR)

    def relay_replies(self, upstream):
        with suppress(OSError):
            while (data := upstream.recv(65_536)) and not self.is_dropping:
                self.request.sendall(data)
            if not (self.is_dropping and self.server.keep_open):
                self.request.shutdown(socket.SHUT_RDWR)


@contextmanager
def run_tcp_proxy(target, should_drop=lambda data: False, keep_open=False):
    """Yield a proxy with a `port`. Each new connection goes to its current `target` port.

    Once `should_drop(data)` is true for a request, no more replies are relayed on that connection.
    It is then closed, unless `keep_open` is set.
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        proxy.target, proxy.should_drop, proxy.keep_open = target, should_drop, keep_open
        proxy.port = proxy.server_address[1]
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        yield proxy
        proxy.shutdown()


@contextmanager
def run_lossy_proxy(target, should_drop, keep_open=False):
    """Like `run_tcp_proxy`, but yield only the proxy's port."""
    with run_tcp_proxy(target, should_drop, keep_open) as proxy:
        yield proxy.port
