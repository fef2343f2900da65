# Logs each node's stalls with their causes, and saves them in the node's /var/log/perf-locks.
# Build the image from Containerfile, push it, and put its name below. To ask a node now:
#   kubectl -n kube-system exec POD -- perf-locks why --duration 5
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perf-locks
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: perf-locks}
  template:
    metadata:
      labels: {app: perf-locks}
    spec:
      # Without it, the processes of other pods have no ids, stacks or names.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: watch
          image: perf-locks
          args: ["watch", "-a", "--dir", "/var/log/perf-locks"]
          securityContext: {privileged: true}
          resources:
            requests: {cpu: 50m, memory: 384Mi}
          volumeMounts:
            - {name: stalls, mountPath: /var/log/perf-locks}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - {name: stalls, hostPath: {path: /var/log/perf-locks, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
