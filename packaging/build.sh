#!/bin/sh
# Builds packages and tarballs, with SHA256SUMS. `make packages` runs it with:
#   VERSION  what `git describe` says
#   BUILD    the go build command
#   ARCHES   of amd64 and arm64
#   FORMATS  of deb, rpm and tar
#   DIST     where they go
#   BINARY   if set, a binary for this machine to pack in place of a new one
set -eu
umask 022
nfpm_module=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$DIST"
dist=$(cd "$DIST" && pwd)
host=$(go env GOHOSTARCH)
PACKAGE_VERSION=$(packaging/version.sh "$VERSION")
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export PACKAGE_VERSION SOURCE_DATE_EPOCH

if ! command -v nfpm >/dev/null; then
	tools=$PWD/.cache/nfpm-${nfpm_module##*@}
	[ -x "$tools/nfpm" ] || GOARCH=$host GOBIN=$tools go install "$nfpm_module"
	PATH=$tools:$PATH
fi

compile() {
	if [ "$1" = "$host" ] && [ -n "${BINARY:-}" ]; then
		install -m 755 "$BINARY" "$work/temblor-$1"
	elif [ ! -e "$work/temblor-$1" ]; then
		GOARCH=$1 sh -c "$BUILD"' -o "$1" ./agent/cmd/temblor' sh "$work/temblor-$1"
	fi
}

compile "$host"
packaging/stage.sh "$work/stage" "$work/temblor-$host"
ln -s "$PWD/packaging" "$work/packaging"
gzip -9n >"$work/changelog.Debian.gz" <<END
temblor ($PACKAGE_VERSION-1) stable; urgency=medium

  * Built from $VERSION.

 -- $(sed -n 's/^maintainer: //p' packaging/nfpm.yaml)  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END

mkdir "$work/out"
for arch in $ARCHES; do
	compile "$arch"
	install -D -m 755 "$work/temblor-$arch" "$work/stage/bin/temblor"
	rm -rf "$work/root"
	DESTDIR=$work/root PREFIX=/usr SYSCONFDIR=/etc "$work/stage/install.sh"
	for format in $FORMATS; do
		if [ "$format" = tar ]; then
			name=temblor-$PACKAGE_VERSION-linux-$arch
			tar -czf "$work/out/$name.tar.gz" -C "$work" --transform "s/^stage/$name/" \
				--sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" stage
		else
			(cd "$work" && ARCH=$arch nfpm package --config packaging/nfpm.yaml --packager "$format" --target out >/dev/null)
		fi
	done
done

# Earlier builds go, so that dist/*.deb names one version.
rm -f "$dist"/temblor[-_]*.deb "$dist"/temblor[-_]*.rpm "$dist"/temblor[-_]*.tar.gz
(cd "$work/out" && sha256sum temblor* >"$dist/SHA256SUMS" && mv temblor* "$dist")
cat "$dist/SHA256SUMS"
