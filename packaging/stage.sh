#!/bin/sh
# Usage: stage.sh FOLDER BINARY
# Fills FOLDER with what a tarball holds, all but bin/temblor. BINARY must run on this machine: it
# is asked for its help and its completions.
set -eu
umask 022
out=$1 binary=$2
put() { install -D -m 644 "$1" "$out/$2"; }

install -D -m 755 packaging/install.sh "$out/install.sh"
put packaging/temblor.service lib/systemd/system/temblor.service
put packaging/temblor.sysusers lib/sysusers.d/temblor.conf
put packaging/read-all-logs.conf share/temblor/read-all-logs.conf
put LICENSE share/temblor/LICENSE
for file in packaging/etc/*; do put "$file" "etc/temblor/${file##*/}"; done
for file in docs/*.md; do put "$file" "share/doc/temblor/${file##*/}"; done
find configs -type f | while read -r file; do put "$file" "share/temblor/examples/${file#configs/}"; done

generate() {
	target=$out/$1
	shift
	mkdir -p "${target%/*}"
	"$@" >"$target"
}
generate share/bash-completion/completions/temblor "$binary" completions bash
generate share/zsh/site-functions/_temblor "$binary" completions zsh
generate share/fish/vendor_completions.d/temblor.fish "$binary" completions fish
generate share/man/man1/temblor.1 env GOARCH= go run ./packaging/manpage "$binary"
gzip -9nf "$out/share/man/man1/temblor.1"
generate share/temblor/THIRD-PARTY-NOTICES packaging/notices.sh
