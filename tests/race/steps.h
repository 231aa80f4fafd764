/* The commands of a race, and random steps made of them. */
#pragma once

#include "base/random.h"
#include "tests/race/history.h"

/* Each sets the actions and the wrapping. */
typedef void step_drawer(struct random *random, struct step *step);
step_drawer step_draw_small_write, step_draw_heavy_write, step_draw_read;

/* Adds `count` members to a key, of which it may have some. */
struct step step_filling(struct random *random, unsigned database, unsigned key, unsigned count);
/* Reads all that a key holds. */
struct step step_listing(unsigned database, unsigned key);
