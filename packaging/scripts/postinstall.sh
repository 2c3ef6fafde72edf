#!/bin/sh
# dpkg passes "configure" and the earlier version, if any; rpm, how many versions are installed.
set -e
case "$1:${2:-}" in
configure: | 1:) first=yes ;;
configure:* | [2-9]:) first= ;;
*) exit 0 ;;
esac

if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers temblor.conf
fi
command -v systemctl >/dev/null || exit 0
if [ -n "$first" ]; then
	systemctl preset temblor.service || true
fi
[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload || true

# Debian's wrapper lets the administrator forbid this, with policy-rc.d.
invoke=$(command -v deb-systemd-invoke || echo systemctl)
if systemctl --quiet is-active temblor.service; then
	# A reload has the new binary check the flows, as the service's user and in its environment.
	if systemctl reload temblor.service; then
		"$invoke" restart temblor.service || true
	else
		echo "temblor: the flows do not pass 'temblor check', so the earlier version goes on running." >&2
		echo "See 'journalctl -u temblor', mend them, and run 'systemctl restart temblor'." >&2
	fi
elif [ -n "$first" ] && systemctl --quiet is-enabled temblor.service; then
	"$invoke" start temblor.service || true
else
	echo "temblor is not running. To start it: systemctl enable --now temblor"
fi
