# make test-cluster      fails Venn over with real Sentinels, and shards it behind twemproxy
# make test-partitions   cuts the network between namespaces of its own; needs user namespaces or root
# ROUNDS=N sets the number of failovers.

CLUSTER_TEST = VENN_SERVER=$(OUT)/venn-server PYTHONPATH=tools/cluster /usr/bin/python3 -B tests/replication

.PHONY: test-cluster test-partitions

test-clients: test-cluster

test-cluster: cluster-programs
	$(CLUSTER_TEST)/failover.py

test-partitions: cluster-programs
	@$(NEED) iproute2 mount
	unshare --map-root-user --net --mount env $(CLUSTER_TEST)/partitions.py
