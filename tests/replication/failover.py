"""Venn under unmodified Sentinels and twemproxy, on loopback, driven by redis-py."""
import signal
import unittest

from cluster import SHARDS, bring_up, wait_until
from trial import ROUNDS, SHARD, ClusterTest, Writers


class Failover(ClusterTest):
    def test_killing_the_primary_loses_no_acknowledged_write(self):
        cluster = self.new_cluster(password="shared-secret")
        with self.logs_on_failure(cluster):
            servers = cluster.add_shard(SHARD)
            cluster.add_sentinels({SHARD: servers[0]})
            with Writers([cluster.discovery().master_for(SHARD) for _ in range(4)]) as writers:
                for _ in range(ROUNDS):
                    writers.await_progress()
                    old = self.primary_among(cluster, servers)
                    old.kill()
                    self.primary_among(cluster, [server for server in servers if server is not old])
                    writers.await_progress()
                    old.start()
                    self.await_whole_shard(cluster, servers)
                    self.assertEqual(old.client.info()["role"], "slave")
            self.assert_nothing_lost(servers, writers)


def fail_over_by_hand(cluster):
    return cluster.sentinels[0].client.execute_command("SENTINEL", "FAILOVER", SHARD)


class Handovers(ClusterTest):
    """Writers also go on writing to every server itself, as clients do that have yet to hear from Sentinel."""

    def test_a_manual_failover_and_a_frozen_primary_lose_no_acknowledged_write(self):
        cluster = self.new_cluster()
        with self.logs_on_failure(cluster):
            servers = cluster.add_shard(SHARD)
            cluster.add_sentinels({SHARD: servers[0]})
            aware = [cluster.discovery().master_for(SHARD) for _ in range(2)]
            with Writers(aware + [server.client for server in servers]) as writers:
                for number in range(ROUNDS):
                    writers.await_progress()
                    old = self.primary_among(cluster, servers)
                    if number % 2 == 0:
                        old.child.send_signal(signal.SIGSTOP)
                    else:
                        wait_until(lambda: fail_over_by_hand(cluster), "Sentinel to begin a failover")
                    self.primary_among(cluster, [server for server in servers if server is not old])
                    writers.await_progress()
                    old.child.send_signal(signal.SIGCONT)
                    self.await_whole_shard(cluster, servers)
            self.assert_nothing_lost(servers, writers)


class Shards(ClusterTest):
    def test_algebra_on_tagged_keys_runs_through_the_proxy_across_a_failover(self):
        cluster = self.new_cluster()
        with self.logs_on_failure(cluster):
            shards, proxy = bring_up(cluster)
            client, users = proxy.client, [f"{{user:{number * 7919}}}" for number in range(60)]
            for number, user in enumerate(users):
                client.sadd(f"{user}:likes", *range(number, 100))
                client.sadd(f"{user}:owns", *range(0, 100, 2))
                client.zadd(f"{user}:scores", {"98": number, "other": 1})
                client.sdiffstore(f"{user}:wants", [f"{user}:likes", f"{user}:owns"])
                client.zinterstore(f"{user}:ranked", [f"{user}:scores", f"{user}:owns"])
            sizes = [shards[name][0].client.dbsize() for name in SHARDS]
            self.assertEqual(sum(sizes), 5 * len(users))
            self.assertTrue(all(sizes), sizes)

            def check():
                for number, user in enumerate(users):
                    self.assertEqual(client.sinter(f"{user}:likes", f"{user}:owns"),
                                     {str(n) for n in range(number, 100) if n % 2 == 0})
                    self.assertEqual(len(client.sunion(f"{user}:wants", f"{user}:owns")), 100 - number // 2)
                    self.assertEqual(client.zrange(f"{user}:ranked", 0, -1, withscores=True), [("98", number + 1)])

            check()
            dead = shards[SHARD][0]
            dead.kill()
            wait_until(lambda: proxy.follow(cluster.discovery()) or dead.address not in proxy.addresses, "a failover")
            check()


if __name__ == "__main__":
    unittest.main(verbosity=2)
