# Runs past the quota wait their turn. A stopped sandbox has no pod, and keeps its claim.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandboxes
  namespace: moorline-sandboxes
spec:
  hard:
    pods: "20"
    persistentvolumeclaims: "100"
---
# Supervisors reach a sandbox through the API server, so it needs no connection from anyone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-ingress
  namespace: moorline-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress]
