# dist.sh runs nfpm in the folder that it has staged for one platform.
name: etcdscope
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: The etcdscope maintainers
license: Apache-2.0
description: |-
  Read-only inspector of what Kubernetes keeps in etcd
  Reports stored versions, read-time defaults and the state of storage
  migrations, from a live etcd or a snapshot.
rpm:
  buildhost: reproducible
contents:
  - {src: etcdscope, dst: /usr/bin/etcdscope}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: completions/etcdscope.bash, dst: /usr/share/bash-completion/completions/etcdscope}
  - {src: completions/etcdscope.fish, dst: /usr/share/fish/vendor_completions.d/etcdscope.fish}
  - {src: completions/etcdscope.zsh, dst: /usr/share/zsh/vendor-completions/_etcdscope, packager: deb}
  - {src: completions/etcdscope.zsh, dst: /usr/share/zsh/site-functions/_etcdscope, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/etcdscope/copyright}
  - {src: README.md, dst: /usr/share/doc/etcdscope/README.md}
