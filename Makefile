TOOLS := $(CURDIR)/.tools
COMMIT := $(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null)
LDFLAGS := -X github.com/etcdscope/etcdscope/internal/version.commit=$(COMMIT)
CONDA := micromamba create -y -q --override-channels -c conda-forge
KUBERNETES_STAMP := $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version,-X $(package).gitVersion=v1.37.2 -X $(package).gitMajor=1 -X $(package).gitMinor=37)

.PHONY: build test race lint e2e bench dist golden picture

build:
	go build -ldflags '$(LDFLAGS)' -o bin/etcdscope ./cmd/etcdscope

# Needs only Go. `make lint` runs vet.
test:
	go test -vet=off -timeout 30m ./...

# The packages that start goroutines or share state between them. Needs a C compiler.
# The skipped test lists 128 MiB, which the detector slows down past a request's timeout.
race:
	go test -race -vet=off -timeout 30m -skip TestNoAnswerIsHeldWhole $(addprefix ./internal/,parallel cluster analysis/audit analysis/compare source/live source/index serve tui)

# Needs micromamba. Scripts are found by their #! line.
lint: $(TOOLS)/golangci-lint $(TOOLS)/shellcheck
	$(TOOLS)/shellcheck/bin/shellcheck $$(git grep -nI '^#!.*sh' | sed -n 's/:1:.*//p')
	go vet -tags e2e ./...
	$(TOOLS)/golangci-lint run ./...

# Needs micromamba, chromium, ssh-keygen and a C compiler. Every server listens on loopback.
# Scenarios that share a cluster mostly wait for its controllers, so more run at once than there are cores.
e2e: build $(TOOLS)/kubernetes $(TOOLS)/kubernetes-1.37 $(TOOLS)/etcd $(TOOLS)/etcd-3.4 $(TOOLS)/kine $(TOOLS)/etcdctl $(TOOLS)/etcdutl $(TOOLS)/helm
	PATH="$(TOOLS):$(TOOLS)/kubernetes/bin:$(TOOLS)/helm/bin:$(CURDIR)/bin:$$PATH" ETCD_34=$(TOOLS)/etcd-3.4/bin/etcd KINE=$(TOOLS)/kine \
		go test -vet=off -tags e2e -count 1 -p 1 -parallel 6 -timeout 30m ./e2e/...

# Needs micromamba, and 6 GB in the temporary folder. BENCH='-shape history -command timeline' runs a part.
bench: build $(TOOLS)/kubernetes $(TOOLS)/etcd $(TOOLS)/etcdctl $(TOOLS)/etcd-3.4
	@go run ./bench -etcdscope bin/etcdscope -etcd $(TOOLS)/etcd -etcdctl $(TOOLS)/etcdctl -etcd-old $(TOOLS)/etcd-3.4/bin/etcd $(BENCH)
ifndef BENCH
	@PATH="$(CURDIR)/bin:$$PATH" go test -vet=off -tags e2e -run '^$$' -bench . -benchtime 1x ./e2e/migrate
endif

dist: $(TOOLS)/nfpm
	NFPM=$< LDFLAGS='$(LDFLAGS)' packaging/dist.sh

# Rewrites golden output, the JSON Schemas, the rule table and the picture. Read the diff.
golden:
	UPDATE=1 go test -vet=off -count 1 ./...

picture:
	UPDATE=1 go test -vet=off -count 1 ./internal/tui -run TestPicture

$(TOOLS)/golangci-lint: tools/lint/go.mod
	go -C $(<D) build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(TOOLS)/kine: tools/kine/go.mod
	go -C $(<D) build -o $@ github.com/k3s-io/kine

$(TOOLS)/nfpm: tools/nfpm/go.mod
	go -C $(<D) build -o $@ github.com/goreleaser/nfpm/v2/cmd/nfpm

$(TOOLS)/etcd: tools/etcd/go.mod
	go -C $(<D) build -o $@ go.etcd.io/etcd/server/v3

$(TOOLS)/etcdctl: tools/etcd/go.mod
	go -C $(<D) build -o $@ go.etcd.io/etcd/etcdctl/v3

$(TOOLS)/etcdutl: tools/etcd/go.mod
	go -C $(<D) build -o $@ go.etcd.io/etcd/etcdutl/v3

$(TOOLS)/kubernetes:
	$(CONDA) -p $@ kubernetes-server=1.34.3 kubernetes-client=1.34.3

$(TOOLS)/helm:
	$(CONDA) -p $@ kubernetes-helm=4.2.0

$(TOOLS)/shellcheck:
	$(CONDA) -p $@ shellcheck=0.11.0

$(TOOLS)/etcd-3.4:
	$(CONDA) -p $@ etcd=3.4.16

# conda-forge has no build of this release. The stamp is what the servers report as their version.
$(TOOLS)/kubernetes-1.37: tools/kubernetes/go.mod
	go -C $(<D) build -o $@/bin/ -ldflags '-s -w $(KUBERNETES_STAMP)' tool
	touch $@
