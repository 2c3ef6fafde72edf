#!/bin/sh
# dpkg passes "remove", and rpm 0, unless this is an upgrade.
set -e
case "$1" in
remove | 0) ;;
*) exit 0 ;;
esac

if [ -d /run/systemd/system ]; then
	systemctl stop temblor.service || true
fi
if command -v systemctl >/dev/null; then
	systemctl --no-reload disable temblor.service || true
fi
