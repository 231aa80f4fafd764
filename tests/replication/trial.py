"""What the tests of failover share: writers that keep a ledger, and a shard under three Sentinels."""
import contextlib
import itertools
import os
import tempfile
import threading
import time
import unittest

import redis
from cluster import Cluster, wait_until

ROUNDS = int(os.environ.get("ROUNDS") or 2)
SHARD = "shard1"


class Writers(contextlib.AbstractContextManager):
    """Each adds new members to one set through its client, and notes those that were acknowledged."""

    def __init__(self, clients):
        self.acknowledged = []
        self.numbers = itertools.count()
        self.stopping = False
        self.threads = [threading.Thread(target=self.write, args=(client,)) for client in clients]
        for thread in self.threads:
            thread.start()

    def write(self, client):
        while not self.stopping:
            member = f"m{next(self.numbers)}"
            try:
                client.sadd("ledger", member)
                self.acknowledged.append(member)
            except redis.RedisError:
                time.sleep(0.02)

    def await_progress(self):
        goal = len(self.acknowledged) + 200
        wait_until(lambda: len(self.acknowledged) >= goal, "writes to be acknowledged")

    def __exit__(self, *_):
        self.stopping = True
        for thread in self.threads:
            thread.join()


class ClusterTest(unittest.TestCase):
    def new_cluster(self, **options):
        directory = tempfile.TemporaryDirectory(prefix="venn-cluster-")
        self.addCleanup(directory.cleanup)
        cluster = Cluster(directory.name, **options)
        self.addCleanup(cluster.close)
        return cluster

    @contextlib.contextmanager
    def logs_on_failure(self, cluster):
        try:
            yield
        except Exception:
            for process in cluster.processes:
                print(f"== {process.name} {process.address}\n{process.log()[-3000:]}")
            raise

    def primary_among(self, cluster, servers):
        def find():
            address = cluster.discovery().discover_master(SHARD)
            return next((server for server in servers if server.address == address), None)
        return wait_until(find, "the Sentinels to name a primary")

    def await_whole_shard(self, cluster, servers):
        wait_until(lambda: self.primary_among(cluster, servers).client.info()["replicas_in_step"] == 2,
                   "the old primary to rejoin")
        cluster.await_sentinels(SHARD)

    def assert_nothing_lost(self, servers, writers):
        wait_until(lambda: len({server.client.info()["master_repl_offset"] for server in servers}) == 1,
                   "the replicas to catch up")
        ledgers = [server.client.smembers("ledger") for server in servers]
        self.assertEqual(set(writers.acknowledged) - ledgers[0], set())
        self.assertTrue(all(ledger == ledgers[0] for ledger in ledgers))
        self.assertEqual([path for server in servers for path in server.directory.glob("data/diverged-*/control")], [])
        set_aside = sum(len(list(server.directory.glob("data/diverged-*"))) for server in servers)
        print(f"{ROUNDS} failovers, {len(writers.acknowledged)} acknowledged writes, none lost; "
              f"{set_aside} tails set aside")
