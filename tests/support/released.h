/* The files that Venn 0.1.0 wrote. */
#pragma once

/* The path of a new copy of its "store" or its "backup", whose log has every op. */
const char *released_source(const char *name);
