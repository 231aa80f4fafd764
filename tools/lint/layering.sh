#!/bin/bash
# layering.sh [OBJECT_FOLDER]: checks that calls point one way, by the includes of the sources and by the symbols of
# the built objects. tools/lint/layers has the rules, and docs/architecture.md their reasons.
set -euo pipefail

objects=${1:-build/obj}
mapfile -t sources < <(find src storage tools -name '*.[ch]' | sort)

# Both print a line for each use: the file that uses, the file that is used, and how.
includes() {
    grep -H '^#include "' "${sources[@]}" |
        awk -F '[:"]' '{ print $1, ($3 ~ /^(storage|tools)\// ? "" : "src/") $3, "#include" }'
}

symbols() {
    printf '%s\n' "${sources[@]}" | sed -n "s|\(.*\)\.c$|$objects/\1.o|p" | xargs nm -A -P -g |
        sed "s|^$objects/\([^:]*\)\.o:|\1.c|" |
        awk '$3 == "U" { uses[$1, $2] } $3 !~ /^[Uvw]$/ { homes[$2] = $1 }
            END { for (use in uses) { split(use, part, SUBSEP); if (part[2] in homes) print part[1], homes[part[2]], part[2] } }'
}

# Reads uses, and prints those within each circle. tsort names its files, each on a line of its own.
circles() {
    local uses
    uses=$(sort)
    { cut -d ' ' -f 1,2 <<<"$uses" | LC_ALL=C tsort 2>&1 >/dev/null || true; } |
        awk 'FILENAME == "-" { if (/loop:$/) count++; else member[count, $2]; next }
            { for (i = 1; i <= count; i++) if ((i, $1) in member && (i, $2) in member) lines[i] = lines[i] "\n    " $1 " uses " $2 " (" $3 ")" }
            END { for (i = 1; i <= count; i++) print "These files use each other in a circle:" lines[i]; exit count > 0 }' - <(echo "$uses")
}

uses=$(includes && symbols)
status=0
awk -f tools/lint/layering.awk tools/lint/layers - <<<"$uses" >&2 || status=1
circles <<<"$uses" >&2 || status=1
if grep -rnE --include='*.[ch]' '^#include <(lmdb|zstd)' src tools >&2; then
    echo "Only storage may include LMDB and zstd." >&2
    status=1
fi
exit $status
