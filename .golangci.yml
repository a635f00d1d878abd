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
    misspell:
      ignore-rules: [creater] # upstream's rest.Creater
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
          files: ["!$test", "!**/internal/schema/webhook/*.go", "!**/internal/serve/*.go", "!**/internal/testkit/**", "!**/e2e/**"]
          deny:
            - {pkg: net/http$, desc: only a webhook rehearsal may call out over HTTP and only serve may listen}
        kms-client:
          files: ["!$test", "!**/internal/decode/crypt/kms/**", "!**/internal/testkit/**"]
          deny:
            - {pkg: k8s.io/kms, desc: only crypt/kms talks to a plugin}
        etcd-client:
          files: ["!$test", "!**/internal/source/live/**", "!**/bench/**", "!**/internal/testkit/**", "!**/e2e/**"]
          deny:
            - {pkg: go.etcd.io/etcd/client/v3, desc: every call must pass the read-only interceptor in source/live}
        # Imports point down, in the order of the rules below.
        plain-data:
          files: ["**/internal/report/*.go", "**/internal/catalog/*.go", "**/internal/fault/*.go", "**/internal/jsonscan/*.go", "**/internal/fieldpath/*.go", "**/internal/remedy/command/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/fieldpath
            - github.com/etcdscope/etcdscope/internal/remedy/command
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/, desc: plain data is below everything}
        source:
          files: ["**/internal/source/**", "**/internal/parallel/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/source
            - github.com/etcdscope/etcdscope/internal/fault
            - github.com/etcdscope/etcdscope/internal/newfile
            - github.com/etcdscope/etcdscope/internal/parallel
            - github.com/etcdscope/etcdscope/internal/testkit
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/, desc: sources know nothing of Kubernetes objects}
        formats:
          files: ["**/internal/decode/**", "**/internal/schema/**", "**/internal/builtin/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/builtin
            - github.com/etcdscope/etcdscope/internal/catalog
            - github.com/etcdscope/etcdscope/internal/decode
            - github.com/etcdscope/etcdscope/internal/fault
            - github.com/etcdscope/etcdscope/internal/fieldpath
            - github.com/etcdscope/etcdscope/internal/jsonscan
            - github.com/etcdscope/etcdscope/internal/schema
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/, desc: formats do not know where bytes come from}
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/object, desc: cluster is below objects and steps}
            - {pkg: github.com/etcdscope/etcdscope/internal/registry, desc: cluster is below objects and steps}
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: cluster is below objects and steps}
        object:
          files: ["**/internal/object/**", "**/internal/registry/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: objects are below steps}
        below-analysis:
          files: ["**/internal/cluster/**", "**/internal/object/**", "**/internal/registry/**", "**/internal/remedy/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: a question may use these packages and not the other way}
        analysis-1:
          files: ["**/internal/analysis/access/**", "**/internal/analysis/audit/**", "**/internal/analysis/members/**", "**/internal/analysis/rebuild/**", "**/internal/analysis/timeline/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: these need no other question}
        analysis-2:
          files: ["**/internal/analysis/listing/**", "**/internal/analysis/rotation/**", "**/internal/analysis/upgrade/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/analysis/audit
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: these build on audit alone}
        analysis-3:
          files: ["**/internal/analysis/compare/**", "**/internal/analysis/space/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/analysis/audit
            - github.com/etcdscope/etcdscope/internal/analysis/listing
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: these build on audit and listing}
        analysis-4:
          files: ["**/internal/analysis/migration/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis/fleet, desc: those put several questions together}
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis/recovery, desc: those put several questions together}
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis/review, desc: those put several questions together}
        judgement:
          files: ["**/internal/cluster/**", "**/internal/object/**", "**/internal/registry/**", "**/internal/remedy/**", "**/internal/analysis/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/cli, desc: judgement knows nothing of how it is shown}
            - {pkg: github.com/etcdscope/etcdscope/internal/evidence, desc: judgement knows nothing of how it is shown}
            - {pkg: github.com/etcdscope/etcdscope/internal/render, desc: judgement knows nothing of how it is shown}
            - {pkg: github.com/etcdscope/etcdscope/internal/serve, desc: judgement knows nothing of how it is shown}
            - {pkg: github.com/etcdscope/etcdscope/internal/tui, desc: judgement knows nothing of how it is shown}
            - {pkg: charm.land, desc: judgement knows nothing of how it is shown}
        render:
          files: ["**/internal/render/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/fieldpath
            - github.com/etcdscope/etcdscope/internal/parallel
            - github.com/etcdscope/etcdscope/internal/report
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/, desc: renderers see reports only}
        output:
          files: ["**/internal/evidence/**", "**/internal/serve/**", "**/internal/tui/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/cli, desc: these show or hand over what a question has answered}
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: these show or hand over what a question has answered}
        commands:
          files: ["!$test", "!**/internal/remedy/**", "!**/internal/report/**", "!**/internal/cluster/**", "!**/internal/cli/**", "!**/internal/testkit/**"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy/command, desc: only remedy builds a command from words}
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      # KMS v1 is deprecated, and stores still hold its values.
      - {linters: [staticcheck], text: "SA1019: .*k8s.io/kms/apis/v1beta1"}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
