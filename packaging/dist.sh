#!/usr/bin/env bash
# Builds the release into dist/. One commit and one Go version give the same bytes anywhere.
# `make dist` runs it, with NFPM and LDFLAGS set. It needs GNU tar.
set -euo pipefail
umask 022
export LC_ALL=C TZ=UTC

root=$PWD
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
VERSION=$(go run ./cmd/etcdscope --version | cut -d' ' -f3)
export SOURCE_DATE_EPOCH VERSION

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist "$stage/man" "$stage/completions"

install -m 644 LICENSE README.md "$stage"
go run ./packaging/manpages "$stage/man"
gzip -9n "$stage"/man/*
for shell in bash zsh fish; do
	go run ./cmd/etcdscope completion $shell >"$stage/completions/etcdscope.$shell"
done

for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/arm64}; do
	os=${platform%/*} arch=${platform#*/}
	name=$root/dist/etcdscope_${VERSION}_${os}_$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -buildvcs=false -tags grpcnotrace \
		-ldflags "-s -w -buildid= $LDFLAGS" -o "$stage/etcdscope" ./cmd/etcdscope
	find "$stage" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	tar -C "$stage" --sort=name --format=ustar --owner=0 --group=0 --numeric-owner \
		-cf - etcdscope LICENSE README.md completions man | gzip -9n >"$name.tar.gz"
	if [ "$os" = linux ]; then
		for packager in deb rpm; do
			(cd "$stage" && ARCH=$arch "$NFPM" package -f "$root/packaging/nfpm.yaml" -p $packager -t "$name.$packager")
		done
	fi
done

(cd dist && sha256sum etcdscope_* >checksums.txt)
ls -l dist
