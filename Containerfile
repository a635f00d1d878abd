# The Go image to build with; any that has Go 1.26 and make will do.
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 make build && mkdir -m 1777 /tmp/empty

FROM scratch
COPY --from=build /src/bin/etcdscope /etcdscope
# Packed snapshots, the demo's too, are unpacked here.
COPY --from=build --chmod=1777 /tmp/empty /tmp
USER 65534:65534
ENTRYPOINT ["/etcdscope"]
CMD ["--help"]
