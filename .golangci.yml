version: "2"
run:
  build-tags: [e2e]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocognit, gocritic, intrange, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    gocognit:
      min-complexity: 30
    errcheck:
      # A failed write to a terminal or a buffer is reported once, by the flush.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        product:
          files: ["!$test", "!**/internal/testkit/**", "!**/sourcetest/**", "!**/e2e/**"]
          list-mode: lax
          allow: [go.etcd.io/etcd/server/v3/lease/leasepb, go.etcd.io/etcd/server/v3/storage/wal, go.etcd.io/etcd/server/v3/auth$]
          deny:
            - {pkg: go.etcd.io/etcd/server, desc: the etcd server is for tests only}
            - {pkg: k8s.io/apiserver/pkg/server, desc: its encryption loader dials KMS plugins}
        http:
          files: ["!$test", "!**/internal/schema/webhook/transport.go", "!**/internal/testkit/**", "!**/e2e/**"]
          deny:
            - {pkg: net/http$, desc: only the webhook's transport may call out over HTTP}
        kms-client:
          files: ["!$test", "!**/internal/decode/crypt/kms/**", "!**/internal/testkit/**"]
          deny:
            - {pkg: k8s.io/kms, desc: only crypt/kms talks to a plugin}
        etcd-client:
          files: ["!$test", "!**/internal/source/live/**", "!**/bench/**", "!**/internal/testkit/**", "!**/e2e/**"]
          deny:
            - {pkg: go.etcd.io/etcd/client/v3, desc: every call must pass the read-only interceptor in source/live}
        leaves:
          files: ["**/internal/report/*.go", "**/internal/catalog/*.go", "**/internal/fault/*.go", "**/internal/jsonscan/*.go", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope, desc: this package imports nothing of ours}
        source:
          files: ["**/internal/source/**", "!$test"]
          list-mode: lax
          allow: [github.com/etcdscope/etcdscope/internal/source, github.com/etcdscope/etcdscope/internal/fault, github.com/etcdscope/etcdscope/internal/testkit, github.com/etcdscope/etcdscope/internal/newfile]
          deny:
            - {pkg: github.com/etcdscope/etcdscope, desc: sources know nothing of Kubernetes objects}
        objects:
          files: ["**/internal/decode/**", "**/internal/schema/**", "**/internal/builtin/**", "!$test"]
          list-mode: lax
          allow: [github.com/etcdscope/etcdscope/internal/builtin, github.com/etcdscope/etcdscope/internal/decode, github.com/etcdscope/etcdscope/internal/schema, github.com/etcdscope/etcdscope/internal/catalog, github.com/etcdscope/etcdscope/internal/jsonscan, github.com/etcdscope/etcdscope/internal/fault]
          deny:
            - {pkg: github.com/etcdscope/etcdscope, desc: decoding and schemas do not know where bytes come from}
        judgement:
          files: ["**/internal/cluster/**", "**/internal/analysis/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/render, desc: judgement knows nothing of terminals}
            - {pkg: github.com/etcdscope/etcdscope/internal/tui, desc: judgement knows nothing of terminals}
            - {pkg: github.com/etcdscope/etcdscope/internal/cli, desc: judgement knows nothing of flags}
            - {pkg: charm.land, desc: judgement knows nothing of terminals}
        render:
          files: ["**/internal/render/**", "!$test"]
          list-mode: lax
          allow: [github.com/etcdscope/etcdscope/internal/report, github.com/etcdscope/etcdscope/internal/render]
          deny:
            - {pkg: github.com/etcdscope/etcdscope, desc: renderers see reports only}
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
