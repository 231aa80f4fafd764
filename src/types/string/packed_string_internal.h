/* The compact form of a short string: its packed text. */
#pragma once

#include "types/compact.h"

extern const struct compact_class packed_string_class;
