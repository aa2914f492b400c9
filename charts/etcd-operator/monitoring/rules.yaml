# A rule file for Prometheus. The chart makes its PrometheusRule from it.
# Each alert drops the labels that change while it fires: the reason, and the operator's Pod.
groups:
  - name: etcd-operator
    rules:
      - alert: EtcdOperatorDown
        expr: absent(etcd_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No etcd operator is acting, so nothing is repaired, backed up or watched.
          runbook_url: docs/runbook.md#the-operator-is-down
      # One object that always fails is tried every 10 to 20 s.
      - alert: EtcdOperatorFailing
        expr: sum by (kind) (rate(etcd_operator_reconciles_total{result="failed"}[5m])) > 0.03
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The etcd operator keeps failing on some {{ $labels.kind }}.
          runbook_url: docs/runbook.md#the-operator-keeps-failing
      # A cluster that is paused or still starting is not Degraded.
      - alert: EtcdClusterUnavailable
        expr: >-
          max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Available"}) == 0
          and max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Degraded"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} serves no clients.
          runbook_url: docs/runbook.md#the-cluster-is-unavailable
      - alert: EtcdClusterDegraded
        expr: >-
          max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Degraded", reason!="NoSpace"}) == 1
          and max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Available"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} serves, but a member is unwell.
          runbook_url: docs/runbook.md#a-member-is-down
      - alert: EtcdClusterBlocked
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_phase{phase="Blocked"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} waits for a person.
          runbook_url: docs/runbook.md#the-cluster-is-blocked
      - alert: EtcdClusterChangeOverdue
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Progressing", reason=~"DeadlineExceeded|BootstrapFailed"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change to etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} is past its deadline.
          runbook_url: docs/runbook.md#a-change-does-not-finish
      - alert: EtcdClusterVersionDrift
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_members_drifted) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Members of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} run another version than its spec asks for.
          runbook_url: docs/runbook.md#a-change-does-not-finish
      - alert: EtcdClusterDatabaseFull
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Degraded", reason="NoSpace"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} is full, and refuses writes.
          runbook_url: docs/runbook.md#the-database-is-full
      - alert: EtcdClusterDatabaseFilling
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_database_bytes / etcd_operator_cluster_quota_bytes) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} is at {{ $value | humanizePercentage }} of its quota.
          runbook_url: docs/runbook.md#the-database-is-full
      - alert: EtcdClusterSlowDisk
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="DiskFast"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A member of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} has a slow disk.
          runbook_url: docs/runbook.md#the-cluster-is-slow-or-keeps-electing
      - alert: EtcdClusterLeaderUnstable
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="LeaderStable"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} keeps electing new leaders.
          runbook_url: docs/runbook.md#the-cluster-is-slow-or-keeps-electing
      - alert: EtcdClusterNotSpread
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="MembersSpread"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: One node or zone holds a quorum of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }}.
          runbook_url: docs/runbook.md#one-node-or-zone-holds-a-quorum
      - alert: EtcdClusterCertificatesInvalid
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="CertificatesValid"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A certificate of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} is unsound or about to expire.
          runbook_url: docs/runbook.md#certificates-have-expired
      - alert: EtcdClusterBackupFailing
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="BackupHealthy"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Backups of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} are late, failing or cannot be restored.
          runbook_url: docs/runbook.md#backups-fail
      - alert: EtcdClusterBackupsMixed
        expr: max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="SingleHistory"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The backup folder of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} also holds another history.
          runbook_url: docs/runbook.md#backups-fail
      # The log of an idle source vouches for its revision every five minutes.
      - alert: EtcdStandbyBehind
        expr: |-
          max by (namespace, etcd_cluster) (etcd_operator_cluster_standby_lag_seconds) > 600
          or max by (namespace, etcd_cluster) (etcd_operator_cluster_condition{condition="Ready", reason="NotFollowing"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The standby {{ $labels.namespace }}/{{ $labels.etcd_cluster }} is not keeping up with its source.
          runbook_url: docs/runbook.md#a-standby-is-behind
      # From the members themselves, so it works without the operator.
      - alert: EtcdMemberWithoutLeader
        expr: max by (namespace, etcd_cluster, pod) (etcd_server_has_leader{etcd_cluster!=""}) == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Member {{ $labels.pod }} of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} has no leader.
          runbook_url: docs/runbook.md#a-member-is-down
