/* The sweep's rows that are done, as Markdown, with the worst rows first. */
#pragma once

#include "tools/bench/sweep/row.h"

/* Each appends a section. The summary has the means, the ten worst commands and the three worst tools. */
void tables_summary(const struct sweep *sweep, const struct bench *bench, struct buffer *out);
void tables_whole(const struct sweep *sweep, const struct bench *bench, struct buffer *out);

/* Appends the line of the README's table: the mean of all commands, and the worst of them. */
void tables_headline(const struct sweep *sweep, struct buffer *out);
