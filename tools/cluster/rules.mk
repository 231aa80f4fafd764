# make cluster   runs three shards, each a primary and two replicas, with three Sentinels and twemproxy,
#                on this machine until Ctrl-C. The data is in build/cluster, which each run empties.

.PHONY: cluster cluster-programs

cluster-programs: deps build/packages/nutcracker
	@$(NEED) python3-redis libyaml-0-2
	+@$(IN_PARALLEL) -s all

cluster: cluster-programs
	rm -rf build/cluster && mkdir build/cluster
	VENN_SERVER=$(OUT)/venn-server /usr/bin/python3 -B tools/cluster/cluster.py build/cluster
