/* The sections of INFO. Each appends lines of "name:value\r\n". */
#pragma once

#include "engine/persistence/store_access.h"
#include "server/stats/stats.h"

struct info {
    struct server *server;
    struct engine_stats engine; /* both are all zeros while the store is loading */
    struct store_stats store;
    struct buffer text;
};

void info_put_number(struct info *info, const char *name, uint64_t value);
/* Control characters in the value become spaces. */
PRINTF_LIKE(3) void info_put_text(struct info *info, const char *name, const char *format, ...);

void info_server(struct info *info);
void info_clients(struct info *info);
void info_memory(struct info *info);
void info_persistence(struct info *info);
void info_storage(struct info *info);
void info_stats(struct info *info);
void info_replication(struct info *info);
void info_cpu(struct info *info);
void info_commandstats(struct info *info);
void info_errorstats(struct info *info);
void info_cluster(struct info *info);
void info_keyspace(struct info *info);
