#!/bin/bash
# bare.sh ROOT [MAKE_ARGUMENT...]   as root: tries the README's two commands on a clone of the last commit,
# inside ROOT, a Debian that has nothing but make. The arguments go to `make test`.
set -euo pipefail

fail() {
    echo "test-bare: $*" >&2
    exit 1
}

# The namespaces take the mounts and any leftover process with them when they end.
enter() {
    local root
    root=$(realpath "$1")
    git clone --quiet --depth 1 "file://$PWD" "$root/venn"
    cp /etc/resolv.conf "$root/etc/"
    cp "$0" "$root/bare.sh"
    # shellcheck disable=SC2016 # the inner shell expands them
    exec unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$0" "$0"
        mount --rbind /dev "$0/dev"
        mount -t proc proc "$0/proc"
        exec chroot "$0" env -i -C /venn PATH=/usr/sbin:/usr/bin HOME=/root /bare.sh --inside "$@"' \
        "$root" "${@:2}"
}

free_port() {
    local port=$((20000 + RANDOM % 10000))
    while grep -qs "^ *[0-9]*: [0-9A-F]*:$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6; do
        port=$((port + 1))
    done
    echo "$port"
}

try_make_run() {
    local port make
    port=$(free_port)
    make run ARGS="--port $port" >run.log 2>&1 &
    make=$!
    until [[ $(redis-cli -p "$port" DBSIZE 2>&1) == 0 ]]; do
        kill -0 "$make" || fail "make run ended: $(cat run.log)"
        sleep 1
    done
    grep 'warning:' run.log && fail "the compiler warned"
    [[ $(redis-cli -p "$port" SADD friends:ann bo cy di) == 3 ]] || fail "the server took no write"
    redis-cli -p "$port" SHUTDOWN
    wait "$make" || fail "make run did not end cleanly: $(cat run.log)"
    echo "make run works"
}

[ "$1" = --inside ] || enter "$@"
try_make_run
make test "${@:2}"
echo "make run and make test work on Debian $(cat /etc/debian_version)"
