#!/bin/sh
# Usage: version.sh DESCRIPTION
# Turns what `git describe --tags --always --dirty` says into a version that dpkg and rpm accept and
# sort rightly: v1.2.0-rc1 is 1.2.0~rc1, v1.2.0-3-gabc is 1.2.0+3.gabc, and with no tag the number
# of commits comes after 0.0.0.
set -eu
case "$1" in
v[0-9]* | [0-9]*.*)
	echo "${1#v}" | sed -E 's/-([0-9]+)-(g[0-9a-f]+)/+\1.\2/; s/-dirty$/+dirty/; s/-/~/; s/[^A-Za-z0-9.+~]/./g'
	;;
*)
	echo "0.0.0+$(git rev-list --count HEAD 2>/dev/null || echo 0).$1" | sed 's/[^A-Za-z0-9.+]/./g'
	;;
esac
