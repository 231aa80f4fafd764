/* What the operator may change while a store is open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct store_settings {
    int64_t history_ms; /* 0: no history */
    uint64_t history_max_size;
    /* Nobody waits for the log, so it syncs a few times a second. store_durable_lsn stays truthful. */
    bool sync_every_second;
};
