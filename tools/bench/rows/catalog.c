#include "tools/bench/rows/catalog.h"

extern const struct workload set_memory_workload, other_memory_workload, id_algebra_workload,
    name_algebra_workload, uuid_algebra_workload, many_sets_workload, small_algebra_workload,
    roaring_workload, uuid_write_workload, uuid_read_workload, zset_algebra_workload, write_workload,
    read_workload, snapshot_workload, cliff_workload, plain_command_workload, log_restart_workload,
    churn_workload, replica_copy_workload, replica_write_workload, wait_workload, core_workload,
    sharing_workload, backlog_workload, lag_workload, group_workload, save_growth_workload, id_query_workload,
    uuid_query_workload;

/* The first reads files that the user names, so that a mistake in them shows at once. */
const struct workload *const catalog[] = {
    &roaring_workload,      &set_memory_workload,    &other_memory_workload,
    &id_algebra_workload,   &name_algebra_workload,  &uuid_algebra_workload,
    &zset_algebra_workload, &many_sets_workload,     &small_algebra_workload,
    &id_query_workload,     &uuid_query_workload,    &write_workload,
    &uuid_write_workload,   &read_workload,          &uuid_read_workload,
    &snapshot_workload,     &replica_copy_workload,  &replica_write_workload,
    &wait_workload,         &core_workload,          &sharing_workload,
    &backlog_workload,      &lag_workload,           &group_workload,
    &cliff_workload,        &plain_command_workload, &log_restart_workload,
    &churn_workload,        &save_growth_workload,   NULL,
};
