# Example rules for the metrics of "perf locks serve". The thresholds are only a start.
groups:
  - name: perf-locks
    rules:
      - alert: LockContention
        expr: sum by (instance, source, type, caller) (rate(perf_locks_wait_seconds_total[5m])) > 1
        for: 10m
        annotations:
          summary: On average, more than one thread is waiting in {{ $labels.caller }}.
      - alert: SlowLockHolders # needs --causes
        expr: >
          sum by (instance, source, cause)
          (rate(perf_locks_cause_seconds_total{cause=~"disk|network|pipe|terminal|sleep|throttled|page_fault|memory|client|stopped"}[5m])) > 0.5
        for: 10m
        annotations:
          summary: Threads wait behind holders that are held up by "{{ $labels.cause }}"; run "perf locks why".
      # A caller's series begins with its first wait, which increase() does not see.
      - alert: LongLockWaits
        expr: >
          sum by (instance, source, caller) (increase(perf_locks_wait_duration_seconds_count[10m]))
          - sum by (instance, source, caller) (increase(perf_locks_wait_duration_seconds_bucket{le="1.073741824"}[10m])) > 0
          or sum by (instance, source, caller) (
          perf_locks_wait_duration_seconds_count - ignoring (le) perf_locks_wait_duration_seconds_bucket{le="1.073741824"}
          unless perf_locks_wait_duration_seconds_count offset 10m) > 0
        annotations:
          summary: A wait in {{ $labels.caller }} took more than a second.
      - alert: LockWaitsLost
        expr: >
          sum by (instance) (rate(perf_locks_lost_total{what="wait"}[10m]))
          > 0.01 * sum by (instance) (rate(perf_locks_waits_total[10m]))
        for: 30m
        annotations:
          summary: More than 1% of the waits are lost; raise -M.
