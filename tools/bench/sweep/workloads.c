#include "tools/bench/sweep/workloads.h"

extern const struct sweep_workload set_workloads[], zset_workloads[], string_workloads[], bitmap_workloads[],
    hyperloglog_workloads[], list_workloads[], hash_workloads[], key_workloads[], multi_workloads[],
    script_workloads[], pubsub_workloads[], connection_workloads[], server_workloads[];

const struct sweep_family sweep_families[] = {
    {"set", set_workloads, .is_of_sets = true},
    {"zset", zset_workloads, .is_of_sets = true},
    {"string", string_workloads},
    {"bitmap", bitmap_workloads},
    {"hll", hyperloglog_workloads},
    {"list", list_workloads},
    {"hash", hash_workloads},
    {"key", key_workloads},
    {"multi", multi_workloads},
    {"script", script_workloads},
    {"pubsub", pubsub_workloads},
    {"connection", connection_workloads},
    {"server", server_workloads},
    {0},
};

const struct sweep_omission sweep_omissions[] = {
    {"*|help", "Each server prints a text of its own."},
    {"quit shutdown", "It ends the connection, and so can't be pipelined."},
    {"flushall", "It would take the data from the other rows. FLUSHDB is timed."},
    {"config|rewrite", "The servers run without a settings file."},
    {"script|kill", "It needs a script that has overrun."},
    {"replicaof slaveof resync failover group|forget group|takeover",
     "It changes who follows whom, which the `replicas` and `groups` rows measure."},
    {"replicate group|meet", "Only servers send it to each other."},
    {"venn-backup|create venn-backup|restore venn-inspect|summary", "The `backup` rows measure it."},
    {0},
};
