"""Cuts the primary off, again and again, while clients on both sides of the cut go on writing.

It runs in network and mount namespaces of its own, as the router between three more: one for each machine,
with a server and a Sentinel. A cut stops the router from forwarding for one machine. The test itself still
reaches them all, so its clients can go on writing to a primary that has been replaced."""
import subprocess
import unittest

from cluster import wait_until
from trial import ROUNDS, SHARD, ClusterTest, Writers

MACHINES = (1, 2, 3)


def shell(line):
    return subprocess.run(line.split(), check=True, capture_output=True, text=True).stdout


def build_network():
    if len(shell("ip -o link show up").splitlines()) > 0:
        raise SystemExit("This changes the network, so run it by `make test-partitions`, in a new namespace.")
    shell("mount -t tmpfs none /run")
    shell("ip link set lo up")
    with open("/proc/sys/net/ipv4/ip_forward", "w") as setting:
        setting.write("1")
    for n in MACHINES:
        for line in (f"netns add machine{n}",
                     f"link add name to{n} type veth peer name wire netns machine{n}",
                     f"address add 10.0.{n}.1/24 dev to{n}",
                     f"link set to{n} up",
                     f"-n machine{n} address add 10.0.{n}.2/24 dev wire",
                     f"-n machine{n} link set wire up",
                     f"-n machine{n} link set lo up",
                     f"-n machine{n} route add default via 10.0.{n}.1"):
            shell(f"ip {line}")
    return [{"host": f"10.0.{n}.2", "prefix": ("nsenter", f"--net=/run/netns/machine{n}")} for n in MACHINES]


def cut_off(machine, cut):
    """Its packets to the other machines vanish without a word, so none of their connections works."""
    with open(f"/proc/sys/net/ipv4/conf/to{machine}/forwarding", "w") as setting:
        setting.write("0" if cut else "1")


class Partitions(ClusterTest):
    def test_a_primary_that_is_cut_off_acknowledges_nothing_that_is_lost(self):
        places = build_network()
        cluster = self.new_cluster(password="shared-secret")
        with self.logs_on_failure(cluster):
            servers = cluster.add_shard(SHARD, places=places)
            cluster.add_sentinels({SHARD: servers[0]}, places)
            aware = [cluster.discovery().master_for(SHARD) for _ in range(2)]
            with Writers(aware + [server.client for server in servers]) as writers:
                for _ in range(ROUNDS):
                    writers.await_progress()
                    old = self.primary_among(cluster, servers)
                    machine = MACHINES[servers.index(old)]
                    cut_off(machine, True)
                    others = [server for server in servers if server is not old]
                    wait_until(lambda: any(server.client.info()["replicas_in_step"] for server in others),
                               "a failover")
                    writers.await_progress()
                    self.assertEqual(old.client.info()["role"], "master")
                    cut_off(machine, False)
                    wait_until(lambda: old.client.info()["role"] == "slave", "the old primary to step down")
                    self.await_whole_shard(cluster, servers)
            self.assert_nothing_lost(servers, writers)


if __name__ == "__main__":
    unittest.main(verbosity=2)
