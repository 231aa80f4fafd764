/* How much memory cjson.decode will take for a text, told before it runs. */
#pragma once

#include "base/slice.h"

enum {
    /* No text takes more than this for each of its bytes. A run of opening braces comes nearest. */
    JSON_MEMORY_PER_BYTE = 128
};

/* The text is followed by a NUL, and may be malformed. The result errs on the high side. */
size_t json_decoding_memory(struct slice text);
