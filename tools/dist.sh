#!/bin/sh
# Fills dist/ with an archive of spanmark and spanmark-collector for each
# platform, and their SHA-256 sums. It needs Go, tar, and zip for Windows.
set -eu

if [ $# -lt 2 ] || [ -z "$1" ]; then
	echo "usage: $0 VERSION OS/ARCH..." >&2
	exit 2
fi
version=$1
shift

cd "$(dirname "$0")/.."
root=$PWD
rm -rf dist
mkdir dist
cd dist

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=spanmark_${version}_${os}_${arch}
	echo "building $name"
	mkdir "$name"
	for program in spanmark spanmark-collector; do
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -C "$root/cmd/$program" \
			-trimpath -ldflags "-s -w -X main.release=$version" -o "$root/dist/$name/" .
	done
	cp "$root/LICENSE" "$root/README.md" "$name"
	cp -R "$root/docs" "$root/collector-config" "$name"
	if [ "$os" = windows ]; then
		zip -qr "$name.zip" "$name"
	else
		tar -czf "$name.tar.gz" "$name"
	fi
	rm -r "$name"
done

# macOS has shasum where Linux has sha256sum.
if command -v sha256sum >/dev/null; then
	sha256sum spanmark_* >checksums.txt
else
	shasum -a 256 spanmark_* >checksums.txt
fi
cat checksums.txt
