/* Which generations to keep, so that any moment of the last while can be restored. No I/O. */
#pragma once

#include "storage/log_space.h"
#include "storage/store.h"
#include "storage/survey.h"

struct history_figures {
    uint64_t generations;
    uint64_t lsn; /* of the oldest */
    int64_t time_us;
    uint64_t size;  /* what dropping all but the newest would free */
    int64_t due_us; /* when the oldest is no longer needed */
};

/* Drops generations from the list, never the last. */
void history_choose(struct generations *list, const struct store_settings *settings, int64_t now_us,
                    const struct survey *survey, struct log_space *space);

struct history_figures history_measure(const struct generations *list, const struct store_settings *settings,
                                       const struct survey *survey, struct log_space *space);
