/* The sweep's results as Markdown, with the worst rows first. */
#pragma once

#include "tools/bench/sweep/row.h"

/* Each appends a section. The summary has the means and the ten worst commands. */
void tables_summary(const struct sweep *sweep, const struct bench *bench, struct buffer *out);
void tables_whole(const struct sweep *sweep, const struct bench *bench, struct buffer *out);
