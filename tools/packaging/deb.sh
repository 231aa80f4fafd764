#!/bin/sh
# deb.sh WORK_DIR VERSION   packs the files under WORK_DIR/debian/venn into a package beside WORK_DIR
set -eu
umask 022

here=$(realpath "$(dirname "$0")")
cd "$1"
tree=debian/venn

strip --strip-unneeded "$tree"/usr/bin/*
gzip -9n "$tree"/usr/share/man/man1/*
cp "$here/debian/control" debian/control
printf 'venn (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
    "$2" "$(sed -n 's/^Maintainer: //p' debian/control)" "$(date -R)" >debian/changelog

mkdir "$tree/DEBIAN"
install -m 755 "$here/debian/postinst" "$here/debian/prerm" "$tree/DEBIAN"
echo /etc/venn/venn.conf >"$tree/DEBIAN/conffiles"
dpkg-shlibdeps "$tree"/usr/bin/*
dpkg-gencontrol -P"$tree"
dpkg-deb --root-owner-group -Zgzip --build "$tree" ..
