#!/bin/sh
# Includes point one way: each folder may use itself and those on its row. docs/architecture.md says why.
set -eu

status=0

complain() {
    if [ -n "$2" ]; then
        printf '%s:\n%s\n' "$1" "$2" >&2
        status=1
    fi
}

includes() {
    grep -rnE --include='*.[ch]' "$@" || true
}

row() {
    folder=$1
    shift
    allowed=$(echo "${folder#src/} $*" | sed 's/ *$//; s/ /|/g')
    complain "$folder may include only $allowed" \
        "$(includes '^#include "' "$folder" | grep -vE "#include \"($allowed)/[^.]" || true)"
}

row src/base
row storage base
row src/heap base
row src/structures base heap
row src/types base heap structures
row src/engine base storage heap structures types
row src/rdb base types
row src/commands base types engine rdb
row src/server base storage heap structures types engine rdb commands
row tools base storage heap structures types engine rdb commands

complain "only storage may include LMDB and zstd" "$(includes '^#include <(lmdb|zstd)' src tools)"
exit $status
