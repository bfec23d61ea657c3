apiVersion: v1
kind: ServiceAccount
metadata:
  name: supervisor
  namespace: moorline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: supervisor
  namespace: moorline-sandboxes
rules:
  # List finds orphans. Patch notes which run has the sandbox, so that a late call about an earlier run is refused.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
  # A WebSocket opens with GET. From Kubernetes 1.35 it also needs create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: supervisor
  namespace: moorline-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: supervisor
subjects:
  - kind: ServiceAccount
    name: supervisor
    namespace: moorline
