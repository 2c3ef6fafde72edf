#!/bin/sh
# Prints the licences and notices of everything that is linked into the binary, from the module
# cache. It fails if a module has none.
set -eu
export LC_ALL=C CGO_ENABLED=0

notices() {
	find "$1/" -maxdepth 1 -type f ! -name '*.go' \
		\( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' -o -iname 'patents*' \) | sort
}
show() {
	notices "$2" | while read -r file; do
		printf '\n======== %s: %s ========\n\n' "$1" "${file##*/}"
		cat "$file"
	done
}

echo "Temblor's binary contains the following works."
show "Go $(go env GOVERSION)" "$(go env GOROOT)"
# A package within a module may have a licence of its own.
folders=$(go list -deps -f '{{if and .Module (not .Module.Main)}}{{.Module.Path}} module {{.Module.Version}} {{.Module.Dir}}
{{if ne .Dir .Module.Dir}}{{.ImportPath}} package {{.Module.Version}} {{.Dir}}{{end}}{{end}}' ./agent/cmd/temblor)
echo "$folders" | sort -u | grep . | while read -r name kind version folder; do
	if [ "$kind" = module ] && [ -z "$(notices "$folder")" ]; then
		echo "notices.sh: $name has no licence file" >&2
		exit 1
	fi
	show "$name $version" "$folder"
done
