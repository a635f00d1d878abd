# Example Prometheus rules for the gauges of `etcdscope audit` and `etcdscope backups`, with `-o prometheus`.
groups:
- name: etcdscope
  rules:
  - alert: EtcdStoreDamaged
    expr: etcdscope_source_info{integrity="damaged"} == 1
    labels: {severity: critical}
    annotations:
      summary: The etcd store is damaged. Run etcdscope audit.
  - alert: StoredObjectsBroken
    expr: etcdscope_findings{severity="error", rule!="source-damaged"} > 0
    labels: {severity: critical}
    annotations:
      summary: '{{ $labels.rule }} on {{ $value }} of {{ $labels.resource }}. Run etcdscope audit on it.'
  - alert: StorageMigrationUnfinished
    expr: etcdscope_migration_state{state=~"incomplete|unknown"} == 1
    for: 7d
    labels: {severity: warning}
    annotations:
      summary: 'The migration of {{ $labels.resource }} has been {{ $labels.state }} for a week. Run etcdscope verify on it.'
  - alert: EtcdNearQuota
    expr: etcdscope_findings{rule="store-size"} > 0
    labels: {severity: warning}
    annotations:
      summary: The etcd database is near its quota. Run etcdscope du.
  - alert: EtcdBackupsInDoubt
    expr: etcdscope_backups_passed == 0 or time() - etcdscope_backups_newest_good_timestamp_seconds > 2 * 86400
    labels: {severity: critical}
    annotations:
      summary: A backup may not restore, or the newest good one is two days old. Run etcdscope backups.
  - alert: EtcdscopeSilent
    expr: absent(etcdscope_source_revision) or changes(etcdscope_source_revision[2d]) == 0
    for: 1d
    labels: {severity: warning}
    annotations:
      summary: No fresh audit has arrived, so the other alerts say nothing.
