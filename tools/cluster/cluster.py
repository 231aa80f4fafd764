"""Venn servers, Sentinels and twemproxy as child processes, set up from the example files beside this one.

Run as a program, it keeps three shards going in the directory that it is given."""
import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import redis
import redis.sentinel

EXAMPLES = Path(__file__).parent
VENN = os.environ.get("VENN_SERVER", "build/venn-server")
NUTCRACKER = "build/packages/nutcracker/usr/sbin/nutcracker"
LOOPBACK = "127.0.0.1"
SHARDS = ("shard1", "shard2", "shard3")


def wait_until(condition, what, seconds=90):
    """Returns the condition's first true value. A server that cannot answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(redis.RedisError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what}")


class Process:
    """A server with an address and a directory, which it keeps across restarts."""

    def __init__(self, cluster, name, host, prefix):
        self.name, self.host, self.prefix = name, host, list(prefix)
        self.port = cluster.reserve_port()
        self.address = (host, self.port)
        self.directory = cluster.directory / name
        self.directory.mkdir()
        self.client = redis.Redis(host, self.port, socket_timeout=5, decode_responses=True)
        self.arguments = self.child = None
        cluster.processes.append(self)

    def start(self, *arguments):
        self.arguments = [str(word) for word in arguments] or self.arguments
        with open(self.directory / "log", "ab") as log:
            # setpriv has it killed when this program ends, however that happens.
            self.child = subprocess.Popen(
                [*self.prefix, "setpriv", "--pdeathsig", "KILL", *self.arguments],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        wait_until(lambda: self.child.poll() is not None or self.client.ping(), f"{self.name} to start")
        if self.child.poll() is not None:
            raise ChildProcessError(f"{self.name} did not start:\n{self.log()}")
        return self

    def kill(self):
        if self.child:
            self.child.kill()
            self.child.wait()

    def log(self):
        return (self.directory / "log").read_text()


class Cluster(contextlib.ExitStack):
    def __init__(self, directory, password=None):
        super().__init__()
        self.directory = Path(directory).resolve()
        self.password = password
        self.processes = []
        self.sentinels = []
        self.callback(self.kill_all)

    def kill_all(self):
        for process in self.processes:
            process.kill()

    def reserve_port(self):
        """A bound socket keeps the port from others, yet lets a server that sets SO_REUSEADDR listen."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        return holder.getsockname()[1]

    def add_server(self, name, *flags, host=LOOPBACK, prefix=()):
        server = Process(self, name, host, prefix)
        if self.password:
            flags += ("--requirepass", self.password, "--masterauth", self.password)
            server.client.connection_pool.connection_kwargs["password"] = self.password
        return server.start(VENN, "--bind", host, "--port", server.port, "--dir", server.directory / "data", *flags)

    def add_shard(self, name, *flags, places=({}, {}, {})):
        """Returns a primary and its replicas, once those have caught up."""
        primary = self.add_server(f"{name}-a", *flags, **places[0])
        replicas = [self.add_server(f"{name}-{letter}", "--replicaof", *primary.address, *flags, **place)
                    for letter, place in zip("bc", places[1:])]
        wait_until(lambda: all(replica.client.info()["master_link_status"] == "up" for replica in replicas),
                   "the replicas")
        return [primary, *replicas]

    def sentinel_settings(self, sentinel, primaries):
        example = (EXAMPLES / "sentinel.conf").read_text()
        if self.password:
            example = example.replace("# sentinel auth-pass", "sentinel auth-pass").replace("PASSWORD", self.password)
        watch = "".join(re.findall(r"^sentinel .*\n", example, re.MULTILINE))
        return f"bind {sentinel.host}\nport {sentinel.port}\ndir {sentinel.directory}\n" + "".join(
            watch.replace("shard1", name).replace("127.0.0.1 7001", f"{primary.host} {primary.port}")
            for name, primary in primaries.items())

    def add_sentinels(self, primaries, places=({}, {}, {})):
        """`primaries` maps each shard's name to its primary."""
        # Debian's redis-tools has all of Redis in one program, which picks its role by its name.
        program = self.directory / "redis-sentinel"
        program.symlink_to(shutil.which("redis-check-rdb"))
        for number, place in enumerate(places, 1):
            sentinel = Process(self, f"sentinel{number}", place.get("host", LOOPBACK), place.get("prefix", ()))
            settings = sentinel.directory / "sentinel.conf"
            settings.write_text(self.sentinel_settings(sentinel, primaries))
            self.sentinels.append(sentinel.start(program, settings))
        for name in primaries:
            self.await_sentinels(name)

    def await_sentinels(self, name):
        """Waits until each Sentinel knows the other two, and two replicas that it could promote."""
        def is_ready(sentinel):
            primary = sentinel.client.sentinel_master(name)
            replicas = [replica for replica in sentinel.client.sentinel_slaves(name)
                        if replica["flags"] == "slave" and replica["master-link-status"] == "ok"]
            return primary["flags"] == "master" and primary["num-other-sentinels"] == 2 and len(replicas) == 2
        wait_until(lambda: all(map(is_ready, self.sentinels)), f"the Sentinels to know {name}")

    def discovery(self, timeout=1):
        return redis.sentinel.Sentinel([sentinel.address for sentinel in self.sentinels], socket_timeout=timeout,
                                       password=self.password, decode_responses=True)


class Proxy(Process):
    """twemproxy knows nothing of Sentinel and reads its file once, so a new primary takes a restart."""

    def __init__(self, cluster):
        super().__init__(cluster, "proxy", LOOPBACK, ())
        self.statistics_port = cluster.reserve_port()
        self.addresses = None

    def point_at(self, addresses):
        if addresses == self.addresses:
            return
        self.addresses = addresses
        text = (EXAMPLES / "nutcracker.yml").read_text().replace("127.0.0.1:22121", f"{self.host}:{self.port}")
        for name, (host, port) in zip(SHARDS, addresses):
            text = re.sub(rf"\S+:1 {name}", f"{host}:{port}:1 {name}", text)
        settings = self.directory / "nutcracker.yml"
        settings.write_text(text)
        self.kill()
        self.start(NUTCRACKER, "--conf-file", settings, "--output", self.directory / "log",
                   "--stats-addr", LOOPBACK, "--stats-port", self.statistics_port)

    def follow(self, discovery):
        with contextlib.suppress(redis.RedisError):
            self.point_at([discovery.discover_master(name) for name in SHARDS])


def bring_up(cluster):
    """Returns the servers of each shard, and the proxy."""
    shards = {name: cluster.add_shard(name) for name in SHARDS}
    cluster.add_sentinels({name: servers[0] for name, servers in shards.items()})
    proxy = Proxy(cluster)
    proxy.point_at([servers[0].address for servers in shards.values()])
    return shards, proxy


def main(directory):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Cluster(directory) as cluster:
        _, proxy = bring_up(cluster)
        for process in cluster.processes:
            print(f"{process.name:10} port {process.port}  pid {process.child.pid}")
        print(f"Try: redis-cli -p {proxy.port} SADD '{{alice}}:friends' bob. Kill a primary to see a failover.\n"
              f"The logs are under {directory}. Ctrl-C stops everything.", flush=True)
        discovery = cluster.discovery()
        while True:
            proxy.follow(discovery)
            time.sleep(0.2)


if __name__ == "__main__":
    main(sys.argv[1])
