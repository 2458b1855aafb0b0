"""Real Redis servers for tests: standalone, replicated, or as a cluster of three."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import redis

from rollproof_service.stores.redis.config_check import RECOMMENDED_REDIS_COMMAND
from tests.helpers.external_tools import find_program, reserve_port, wait_until
from tests.helpers.tcp_proxy import run_tcp_proxy

DURABILITY_OPTIONS = RECOMMENDED_REDIS_COMMAND.split()[1:]
ACL = "~rollproof:* &rollproof:* +@all -@dangerous +info"
SLOT_COUNT = 16_384


class RedisServer:
    """A redis-server process on a free port. `server` lists the program names to look for."""

    def __init__(self, directory, *options, server=("redis-server", "valkey-server")):
        directory.mkdir(parents=True, exist_ok=True)
        self.port = reserve_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = [
            find_program(*server),
            *(
                "--bind",
                "127.0.0.1",
                "--port",
                str(self.port),
                "--dir",
                str(directory),
                "--save",
                "",
            ),
            *("--repl-diskless-sync-delay", "0"),
            *DURABILITY_OPTIONS,
            *options,
        ]
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2, retry=None)

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        wait_until(self.is_alive)
        return self

    def is_alive(self):
        assert self.process.poll() is None, "redis-server did not start"
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def count_calls(self, command):
        return self.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)

    def replicate(self, primary):
        """Become a replica of `primary`, and wait until it acknowledges writes."""
        self.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: self.client.info()["master_link_status"] == "up")
        # The primary sends no further writes until the replica's first acknowledgement.
        wait_until(lambda: primary.client.info().get("slave0", {}).get("state") == "online")
        primary.client.publish("test", "")
        wait_until(lambda: primary.client.wait(1, 100))

    def freeze(self):
        """Suspend the process, so that its connections stay open but get no reply."""
        os.kill(self.process.pid, signal.SIGSTOP)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.client.close()
        self.kill()


@contextmanager
def run_primary_and_replica(directory, **server_options):
    """Yield a primary, its replica, and a TCP proxy that forwards to the primary."""
    with (
        RedisServer(directory / "primary", **server_options) as primary,
        RedisServer(directory / "replica", **server_options) as replica,
        run_tcp_proxy(primary.port) as proxy,
    ):
        replica.replicate(primary)
        yield primary, replica, proxy


class ClusterNode(RedisServer):
    """A cluster node, which starts with no slots."""

    def __init__(self, directory, *options, tls=None):
        """With `tls`, a file of trusted certificates, the node announces only its `tls_port`."""
        self.bus_port, self.tls_port = reserve_port(), tls and reserve_port()
        if tls:
            options += "--tls-cluster", "yes", "--tls-port", str(self.tls_port)
            options += "--tls-ca-cert-file", tls
        options = "--cluster-enabled", "yes", "--cluster-port", str(self.bus_port), *options
        super().__init__(directory, *options)

    def run_cluster_command(self, *arguments):
        return self.client.execute_command("CLUSTER", *arguments)

    @property
    def id(self):
        return self.run_cluster_command("MYID")

    def join(self, nodes):
        """Meet `nodes`, and wait until this node and they know each other."""
        for node in nodes:
            self.run_cluster_command("MEET", "127.0.0.1", node.tls_port or node.port, node.bus_port)
        wait_until(lambda: all(self.id in node.run_cluster_command("NODES") for node in nodes))
        wait_until(lambda: all(node.id in self.run_cluster_command("NODES") for node in nodes))


def wait_for_slot_coverage(nodes):
    """Wait until each of `nodes` knows the primary of every slot."""

    def has_all_slots(node):
        # Unless full coverage is required, a node reports "ok" before it knows every slot.
        info = node.client.cluster("INFO")
        return info["cluster_state"] == "ok" and int(info["cluster_slots_ok"]) == SLOT_COUNT

    wait_until(lambda: all(map(has_all_slots, nodes)))


@contextmanager
def run_cluster(directory, *options, tls=None):
    """Yield three nodes in `directory`, with the slots divided evenly among them in order."""
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(ClusterNode(directory / f"node-{index}", *options, tls=tls))
            for index in range(3)
        ]
        for index, node in enumerate(nodes):
            node.run_cluster_command(
                "ADDSLOTSRANGE", SLOT_COUNT * index // 3, SLOT_COUNT * (index + 1) // 3 - 1
            )
            node.join(nodes[:index])
        wait_for_slot_coverage(nodes)
        yield nodes
