apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespaces.yaml, rbac.yaml, sandboxes.yaml, supervisors.yaml]

# Where you pushed the image that the Dockerfile builds.
images:
  - name: moorline-supervisor
    newName: registry.example.com/moorline-supervisor
    newTag: "1"

# The map's name has a digest of these files, so changing one replaces the supervisors.
configMapGenerator:
  - name: supervisor
    namespace: moorline
    files: [moorline.config.ts, sandbox.ts]
