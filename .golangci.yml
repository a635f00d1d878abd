version: "2"
run:
  build-tags: [e2e]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocognit, gocritic, intrange, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    gocognit:
      min-complexity: 30
    errcheck:
      # A failed write to a terminal or a buffer is reported once, by the flush.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^report\.Unknown$', msg: add a gap to the Coverage and take its Verdict}
        - {pattern: '^report\.Source\.Damaged$', msg: ask the Coverage}
        - {pattern: '^cluster\.Cluster\.Decoder$', msg: only the fast scans touch raw values; use a query.Reader}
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
          files: ["!$test", "!**/internal/sandbox/*.go", "!**/internal/kubeapi/*.go", "!**/internal/serve/*.go", "!**/bench/**", "!**/internal/testkit/**", "!**/e2e/**"]
          deny:
            - {pkg: net/http$, desc: only the sandbox and kubeapi may call out over HTTP and only serve may listen}
        byte-order-mark:
          files: ["!$test", "!**/internal/textfile/*.go"]
          deny:
            - {pkg: golang.org/x/text/encoding, desc: textfile decodes what users save}
        kms-client:
          files: ["!$test", "!**/internal/decode/crypt/kms/**", "!**/internal/testkit/**"]
          deny:
            - {pkg: k8s.io/kms, desc: only crypt/kms talks to a plugin}
        etcd-client:
          files: ["!$test", "!**/internal/source/live/**", "!**/internal/sandbox/etcd.go", "!**/sourcetest/**", "!**/bench/**", "!**/internal/testkit/**", "!**/e2e/**"]
          deny:
            - {pkg: go.etcd.io/etcd/client/v3, desc: every call must pass the read-only interceptor in source/live}
        # Imports point down, in the order of the rules below.
        plain-data:
          files: ["**/internal/report/*.go", "**/internal/catalog/*.go", "**/internal/fault/*.go", "**/internal/jsonscan/*.go", "**/internal/limit/*.go", "**/internal/fieldpath/*.go", "**/internal/remedy/command/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/fault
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
            - github.com/etcdscope/etcdscope/internal/limit
            - github.com/etcdscope/etcdscope/internal/newfile
            - github.com/etcdscope/etcdscope/internal/parallel
            - github.com/etcdscope/etcdscope/internal/testkit
            - github.com/etcdscope/etcdscope/internal/textfile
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
            - github.com/etcdscope/etcdscope/internal/limit
            - github.com/etcdscope/etcdscope/internal/schema
            - github.com/etcdscope/etcdscope/internal/textfile
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/, desc: formats do not know where bytes come from}
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/object, desc: cluster is below objects and steps}
            - {pkg: github.com/etcdscope/etcdscope/internal/registry, desc: cluster is below objects and steps}
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: cluster is below objects and steps}
        object:
          files: ["**/internal/object/**", "**/internal/registry/**", "**/internal/cluster/**", "**/internal/open/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/query, desc: objects are below questions}
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: objects are below steps}
        query:
          files: ["**/internal/query/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: questions are below steps}
        raw-values:
          files: ["**/internal/analysis/**", "**/internal/remedy/**", "**/internal/serve/**", "**/internal/tui/**", "**/internal/cli/**", "!$test",
            "!**/analysis/audit/**", "!**/analysis/compare/**", "!**/analysis/space/**", "!**/analysis/preflight/**", "!**/internal/cli/decode.go"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/decode$, desc: only the fast scans touch raw values; use query}
        command-line:
          files: ["!**/internal/cli/**", "!**/cmd/**", "!**/packaging/**"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: only cli knows of commands}
        below-analysis:
          files: ["**/internal/query/**", "**/internal/open/**", "**/internal/dump/**", "**/internal/kubeapi/**", "**/internal/cluster/**", "**/internal/object/**", "**/internal/registry/**", "**/internal/policy/**", "**/internal/privilege/**", "**/internal/auditlog/**", "**/internal/sandbox/**", "**/internal/remedy/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: a question may use these packages and not the other way}
        analysis-1:
          files: ["**/internal/analysis/access/**", "**/internal/analysis/audit/**", "**/internal/analysis/members/**", "**/internal/analysis/rebuild/**", "**/internal/analysis/timeline/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: these need no other question}
        analysis-2:
          files: ["**/internal/analysis/backups/**", "**/internal/analysis/leak/**", "**/internal/analysis/compare/**", "**/internal/analysis/listing/**", "**/internal/analysis/space/**", "**/internal/analysis/rotation/**", "**/internal/analysis/upgrade/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/etcdscope/etcdscope/internal/analysis/audit
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis, desc: these build on audit alone}
        analysis-3:
          files: ["**/internal/analysis/migration/**", "**/internal/analysis/preflight/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis/fleet, desc: those put several questions together}
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis/recovery, desc: those put several questions together}
            - {pkg: github.com/etcdscope/etcdscope/internal/analysis/review, desc: those put several questions together}
        judgement:
          files: ["**/internal/query/**", "**/internal/open/**", "**/internal/dump/**", "**/internal/kubeapi/**", "**/internal/cluster/**", "**/internal/object/**", "**/internal/registry/**", "**/internal/policy/**", "**/internal/privilege/**", "**/internal/auditlog/**", "**/internal/sandbox/**", "**/internal/remedy/**", "**/internal/analysis/**", "!$test"]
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
            - github.com/etcdscope/etcdscope/internal/safetext
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/, desc: renderers see reports only}
        output:
          files: ["**/internal/evidence/**", "**/internal/serve/**", "**/internal/tui/**", "!$test"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/cli, desc: these show or hand over what a question has answered}
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy$, desc: these show or hand over what a question has answered}
        commands:
          files: ["!$test", "!**/internal/remedy/**", "!**/internal/report/**", "!**/internal/cluster/**", "!**/internal/open/**", "!**/internal/cli/**", "!**/internal/testkit/**"]
          deny:
            - {pkg: github.com/etcdscope/etcdscope/internal/remedy/command, desc: only remedy builds a command from words}
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - {linters: [forbidigo], path: '_test\.go$|^(e2e|bench|internal/testkit)/'}
      - {linters: [forbidigo], path: '^internal/(report|render|tui)/|^internal/cli/exit\.go$', text: Coverage}
      - {linters: [forbidigo], path: '^internal/(cluster|query|policy|sandbox|evidence|analysis/(audit|compare|preflight|space))/', text: raw values}
      # KMS v1 is deprecated, and stores still hold its values.
      - {linters: [staticcheck], text: "SA1019: .*k8s.io/kms/apis/v1beta1"}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
