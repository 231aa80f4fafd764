#!/bin/bash
# check.sh PACKAGE PROGRAM...   see rules.mk
set -euo pipefail

checkout=$PWD
package=$(realpath "$1")
programs=("${@:2}")
scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; wait; rm -rf "$scratch"' EXIT

fail() {
    echo "test-install: $*" >&2
    exit 1
}

# expect WANTED COMMAND...
expect() {
    local output
    output=$("${@:2}") || fail "'${*:2}' failed"
    [[ $output == *"$1"* ]] || fail "'${*:2}' printed '$output', not '$1'"
}

cli() {
    redis-cli -s venn.sock "$@"
}

# serve DATA_DIR: on a Unix socket only, with the installed configuration.
serve() {
    "$prefix/bin/venn-server" "$configuration" --dir "$1" --port 0 --unixsocket venn.sock 2>>server.log &
    server=$!
    for _ in {1..300}; do
        [[ $(cli DBSIZE 2>&1) =~ ^[0-9]+$ ]] && return
        sleep 0.05
    done
    fail "the server did not start: $(cat server.log)"
}

stop() {
    kill "$server"
    wait "$server" || fail "the server did not stop cleanly: $(cat server.log)"
    server=
}

try_venn-server() {
    serve data
    expect 3 cli SADD tags red green blue
    expect '"blue"' cli EVAL "return cjson.encode(redis.call('SMEMBERS', KEYS[1]))" 1 tags
    stop
    serve data
    expect 3 cli SCARD tags
    stop
}

try_venn-backup() {
    "$prefix/bin/venn-backup" create data backup
    "$prefix/bin/venn-backup" restore backup restored
    serve restored
    expect 3 cli SCARD tags
    stop
}

try_venn-inspect() {
    expect green "$prefix/bin/venn-inspect" get data tags
}

# try_installation PREFIX CONFIGURATION
try_installation() {
    prefix=$1
    configuration=$2
    cd "$(mktemp -d -p "$scratch")"
    for program in "${programs[@]}"; do
        expect .TH zcat -f "$prefix/share/man/man1/$program".1*
        "try_$program"
    done
    expect Type=notify cat "$prefix/lib/systemd/system/venn.service"
}

dpkg-deb --extract "$package" "$scratch/package"
for library in liblmdb libzstd liblua5.1 lua-cjson; do
    expect "$library" dpkg-deb --field "$package" Depends
done
try_installation "$scratch/package/usr" "$scratch/package/etc/venn/venn.conf"
echo "The package works"

# Unoptimized, since this is about what a clone lacks.
git clone --quiet --depth 1 "file://$checkout" "$scratch/clone"
env -u MAKEFLAGS make -s -C "$scratch/clone" -j"$(nproc)" install CFLAGS='-O0 -g0' PREFIX="$scratch/local"
rm -rf "$scratch/clone"
try_installation "$scratch/local" "$scratch/local/etc/venn/venn.conf"
expect "ExecStart=$scratch/local/bin/venn-server" cat "$scratch/local/lib/systemd/system/venn.service"

env -u MAKEFLAGS make -s -C "$checkout" uninstall PREFIX="$scratch/local"
left=$(find "$scratch/local" -type f)
[ -z "$left" ] || fail "uninstall left $left"
echo "An installation from a clone works, and uninstalls"
