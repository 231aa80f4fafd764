#!/bin/sh
# Debian packages for the Makefile.
#   packages.sh install PACKAGE...   installs those that are missing, and starts no service
#   packages.sh report PACKAGE...    names those that are missing, and fails
#   packages.sh unpack PACKAGE DIR   puts a package's files in DIR without installing it
set -eu

missing() {
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            printf '%s ' "$package"
    done
}

apt_get() {
    set -- env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

verb=$1
shift
case $verb in
install)
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here, so install your system's equivalents of: $*" >&2
        exit 0
    fi
    packages=$(missing "$@")
    [ -n "$packages" ] || exit 0
    echo "Installing: $packages"
    apt_get update
    # shellcheck disable=SC2086 # one word a package
    apt_get install -y --no-install-recommends $packages
    ;;
report)
    packages=$(missing "$@")
    echo "The compiler or a library is missing. 'make deps' installs: ${packages:-$*}" >&2
    exit 1
    ;;
unpack)
    rm -rf "$2.part"
    mkdir -p "$2.part"
    (
        cd "$2.part"
        apt-get -qq download "$1" || { apt_get update && apt-get -qq download "$1"; }
        dpkg -x ./*.deb .
        rm ./*.deb
    )
    mv "$2.part" "$2"
    ;;
esac
