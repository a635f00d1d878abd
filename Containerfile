# The Go image to build with; any that has Go 1.26 and make will do.
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 make build
# Packed snapshots, the demo's too, are unpacked in /tmp. COPY keeps a folder's mode only if it copies the parent.
RUN mkdir /image && mkdir -m 1777 /image/tmp && cp bin/etcdscope /image/

FROM scratch
COPY --from=build /image/ /
USER 65534:65534
ENTRYPOINT ["/etcdscope"]
CMD ["--help"]
