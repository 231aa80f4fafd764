#!/bin/sh
# install.sh install|uninstall BUILD_DIR PROGRAM...   with DESTDIR, PREFIX and SYSCONFDIR from the Makefile
set -eu
umask 022

verb=$1
built=$2
shift 2
root=$DESTDIR$PREFIX
manual=$root/share/doc/venn
unit=$root/lib/systemd/system/venn.service
configuration=$DESTDIR$SYSCONFDIR/venn/venn.conf

case $verb in
install)
    for program; do
        install -D -m 755 "$built/$program" "$root/bin/$program"
        install -D -m 644 "$built/man/$program.1" "$root/share/man/man1/$program.1"
    done
    find README.md docs -type f | while read -r page; do
        install -D -m 644 "$page" "$manual/$page"
    done
    install -D -m 644 tools/packaging/venn.conf "$manual/examples/venn.conf"
    # It may come to hold a password.
    [ -e "$configuration" ] || install -D -m 640 tools/packaging/venn.conf "$configuration"
    mkdir -p "$(dirname "$unit")"
    sed -e "s|@PREFIX@|$PREFIX|g" -e "s|@SYSCONFDIR@|$SYSCONFDIR|g" tools/packaging/venn.service >"$unit"
    echo "Installed $* under $root"
    ;;
uninstall)
    for program; do
        rm -f "$root/bin/$program" "$root/share/man/man1/$program.1"
    done
    if cmp -s "$manual/examples/venn.conf" "$configuration"; then
        rm "$configuration"
        rmdir --ignore-fail-on-non-empty "$(dirname "$configuration")"
    elif [ -e "$configuration" ]; then
        echo "Kept $configuration, which was changed"
    fi
    rm -rf "$manual" "$unit"
    ;;
esac
