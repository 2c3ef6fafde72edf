#!/bin/sh
# Usage: [PREFIX=/usr/local] [SYSCONFDIR=/etc] [DESTDIR=] ./install.sh [uninstall]
# Installs the files beside this script. Flows and settings that exist are left as they are.
set -eu
umask 022
from=$(dirname "$0")
prefix=${PREFIX:-/usr/local}
case "$prefix" in /*) ;; *) prefix=$PWD/$prefix ;; esac
prefix=${prefix%/}
case "$prefix" in
/usr | /usr/local) etc=${SYSCONFDIR:-/etc} ;;
*) etc=${SYSCONFDIR:-$prefix/etc} ;;
esac
root=${DESTDIR:-}

case "${1:-install}" in
install) ;;
uninstall)
	for file in bin/temblor lib/systemd/system/temblor.service lib/sysusers.d/temblor.conf \
		share/man/man1/temblor.1.gz share/bash-completion/completions/temblor \
		share/zsh/site-functions/_temblor share/fish/vendor_completions.d/temblor.fish; do
		rm -f "$root$prefix/$file"
	done
	rm -rf "$root$prefix/share/temblor" "$root$prefix/share/doc/temblor"
	echo "Flows are kept in $etc/temblor, and the service's queued events in /var/lib/temblor."
	exit
	;;
*)
	echo "usage: $0 [uninstall]" >&2
	exit 2
	;;
esac

# relocate FILE TARGET MODE installs a file that names the packages' paths.
relocate() {
	install -D -m "$3" /dev/null "$2"
	sed "s|/etc/temblor|$etc/temblor|g; s|/usr/bin/temblor|$prefix/bin/temblor|g; s|/usr/share/temblor|$prefix/share/temblor|g" \
		"$from/$1" >"$2"
}
configure() {
	[ -e "$root$etc/temblor/$1" ] || relocate "etc/temblor/$1" "$root$etc/temblor/$1" "$2"
}

install -D -m 755 "$from/bin/temblor" "$root$prefix/bin/temblor"
(cd "$from" && find lib share -type f) | while read -r file; do
	install -D -m 644 "$from/$file" "$root$prefix/$file"
done
unit=lib/systemd/system/temblor.service
relocate "$unit" "$root$prefix/$unit" 644
# A default flow that was deleted stays deleted.
[ -d "$root$etc/temblor" ] || configure main.troy 644
configure temblor.env 600
