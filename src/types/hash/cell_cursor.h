/* Stands on one cell of a flat hash. Only the hash's own files look inside. */
#pragma once

#include <stdint.h>

struct cell_cursor {
    const uint8_t *tag;
    const uint8_t *body;
};
