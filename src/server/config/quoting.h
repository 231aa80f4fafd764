/* Bytes as a quoted word of printable ASCII, in the form that redis-cli and configuration files read. */
#pragma once

#include "base/buffer.h"

void append_quoted(struct buffer *out, struct slice bytes);
