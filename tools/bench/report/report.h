/* The results, as Markdown tables and as a chart. */
#pragma once

#include "tools/bench/run/bench.h"

/* The line that tells the rounds, the scale and the machine, with which the Markdown begins. */
void report_conditions(const struct bench *bench, struct buffer *out);
void report_markdown(const struct bench *bench, struct buffer *out);

/* An SVG picture of the factors, without the rows that only guard against cliffs. */
void report_chart(const struct bench *bench, struct buffer *out);

/* The better peer's median; NAN if no peer took part. */
double report_best_peer(const struct bench *bench, const struct figure *figure);
/* How many times better Venn is than that. */
double report_factor(const struct bench *bench, const struct figure *figure);

void report_quantity(double value, enum unit unit, struct buffer *out);

extern const char *const section_titles[SECTION_COUNT];
