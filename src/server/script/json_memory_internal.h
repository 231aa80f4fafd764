/* How much memory cjson.decode will take for a text, told before it runs. */
#pragma once

#include "base/slice.h"

/* The text is followed by a NUL, and may be malformed. The result errs on the high side. */
size_t json_decoding_memory(struct slice text);
