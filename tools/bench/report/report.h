/* The results, as Markdown tables and as a chart. */
#pragma once

#include "tools/bench/run/bench.h"

/* Each of these shows the rows that are done. */

/* The paragraph that tells the date, the version, the machine and the rounds, with which the Markdown begins.
 */
void report_conditions(const struct bench *bench, struct buffer *out);
void report_markdown(const struct bench *bench, struct buffer *out);
/* The same without the targets. */
void report_for_manual(const struct bench *bench, struct buffer *out);

/* An SVG picture of the factors, without the rows that only guard against cliffs. */
void report_chart(const struct bench *bench, struct buffer *out);

/* The better peer's median; NAN if no peer took part. */
double report_best_peer(const struct bench *bench, const struct figure *figure);
/* How many times better Venn is than that. */
double report_factor(const struct bench *bench, const struct figure *figure);

void report_quantity(double value, enum unit unit, struct buffer *out);
/* A factor, as in "1.25x"; nothing for NAN. */
void report_times(double factor, struct buffer *out);
/* As in "the better of Redis 8.8.0 and Valkey 9.1.0". */
void report_peers(const struct bench *bench, struct buffer *out);
/* Appends the text in lines as wide as the manual's. */
PRINTF_LIKE(2) void report_paragraph(struct buffer *out, const char *format, ...);

extern const char *const section_titles[SECTION_COUNT];
