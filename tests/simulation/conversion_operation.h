/* A server's first start on a store of Venn 0.1.0. */
#pragma once

#include "tests/simulation/operation.h"

/* Whenever the power is cut, the store opens with all its data and all its history. If its control file keeps
 * 0.1.0 out, it has a snapshot of format 2, and it does keep 0.1.0 out once a server has started. */
extern const struct operation conversion;
