/* What the server may ask of the engine's store. Each call is the one of storage/store.h that it names. */
#pragma once

#include "engine/engine.h"
#include "engine/replica/role.h"
#include "storage/store.h"

void engine_store_stats(struct engine *engine, struct store_stats *stats);
/* `measure` looks at the file system first, which takes a system call. */
struct store_space engine_store_space(struct engine *engine, bool measure);

/* The last record on this machine's disk, whatever replies wait for. */
uint64_t engine_synced_lsn(const struct engine *engine);
/* What engine_set_confirmed_lsn was last given. */
uint64_t engine_confirmed_lsn(const struct engine *engine);
/* Waits until the log and the role are on the disk. */
MUST_USE enum status engine_sync(struct engine *engine, struct error *error);

/* For a caller that writes the log itself. engine_write_log alone may run beside the data thread. */
bool engine_write_is_quick(const struct engine *engine);
MUST_USE uint64_t engine_flush_quietly(struct engine *engine);
void engine_write_log(struct engine *engine, uint64_t lsn);

/* It lasts as long as the engine. */
struct log_tail *engine_log_tail(struct engine *engine);

/* The role that the store had when it was opened. Fails as role_decode does. */
MUST_USE enum status engine_first_role(const struct engine *engine, struct role *role, struct error *error);
/* It is durable within a second, or after engine_sync. */
void engine_set_role(struct engine *engine, const struct role *role);
