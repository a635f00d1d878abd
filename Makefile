TOOLS := $(CURDIR)/.tools

.PHONY: build test lint e2e

build:
	go build -o bin/etcdscope ./cmd/etcdscope

# Needs only Go.
test:
	go test ./...

lint: $(TOOLS)/golangci-lint
	go vet -tags e2e ./...
	$(TOOLS)/golangci-lint run ./...

# Needs micromamba and chromium on the PATH. Every server listens on loopback.
e2e: build $(TOOLS)/kubernetes $(TOOLS)/etcd-3.4 $(TOOLS)/kine
	PATH="$(TOOLS)/kubernetes/bin:$(CURDIR)/bin:$$PATH" ETCD_34=$(TOOLS)/etcd-3.4/bin/etcd KINE=$(TOOLS)/kine \
		go test -tags e2e -count 1 -p 1 -timeout 30m ./e2e/...

$(TOOLS)/golangci-lint: tools/lint/go.mod
	go -C tools/lint build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(TOOLS)/kine: tools/kine/go.mod
	go -C tools/kine build -o $@ github.com/k3s-io/kine

$(TOOLS)/kubernetes:
	micromamba create -y -q -p $@ --override-channels -c conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34.3

$(TOOLS)/etcd-3.4:
	micromamba create -y -q -p $@ --override-channels -c conda-forge etcd=3.4.16
