/* For commands that take any number of keys. */
#pragma once

/* Looking up or changing one key, in job_spend's units. */
enum {
    KEY_WORK = 20
};
