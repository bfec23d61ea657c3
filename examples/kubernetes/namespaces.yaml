# Sandboxes get a namespace of their own, because the supervisors may start a process in any pod there.
apiVersion: v1
kind: Namespace
metadata:
  name: moorline
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: moorline-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
