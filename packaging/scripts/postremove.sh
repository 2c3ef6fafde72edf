#!/bin/sh
set -e
case "$1" in
remove | purge | 0) ;;
*) exit 0 ;;
esac

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
# Queued events may exist nowhere else, so not even a purge takes them, or the user who owns them.
if [ -d /var/lib/temblor ]; then
	echo "temblor: queued events, offsets and dead letters are kept in /var/lib/temblor. Delete it if you do not need them."
fi
