/* The engine shares out its background work by clock_steady_ns, so how far a turn gets depends on the
 * machine's load. A program that is linked with -Wl,--wrap=clock_steady_ns gets this clock instead, and a
 * seed then repeats a run exactly. Each reading moves it on a little, so that every share of a turn ends. */
#pragma once

#include <stdint.h>

/* It may go back only while no engine is open. */
void steady_clock_set(int64_t now_ns);
void steady_clock_advance(int64_t span_ns);
