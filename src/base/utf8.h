/* Which of a user's bytes may be shown as they are. */
#pragma once

#include "base/slice.h"

/* The size of the character that `text` starts with. It is 0 for bytes that are not UTF-8, and for a
 * character that a terminal would act on or that reorders the text around it. */
size_t utf8_printable_size(struct slice text);
