apiVersion: apps/v1
kind: Deployment
metadata:
  name: supervisor
  namespace: moorline
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: moorline }
  template:
    metadata:
      labels: { app.kubernetes.io/name: moorline }
    spec:
      serviceAccountName: supervisor
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: moorline }
      containers:
        - name: supervisor
          image: moorline-supervisor
          command: [/app/node_modules/.bin/moorline, serve]
          args: [--config=/etc/moorline/moorline.config.ts, --data-dir=/tmp/moorline]
          # MOORLINE_DATABASE_URL, MOORLINE_TOKEN, and the secrets that runs name.
          envFrom:
            - secretRef: { name: supervisor }
          ports:
            - { name: http, containerPort: 7433 }
          # No liveness probe: health is also degraded while Postgres is away, which a restart would not mend.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/moorline, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: supervisor }
        # The data directory goes with the pod.
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: moorline
  namespace: moorline
spec:
  selector: { app.kubernetes.io/name: moorline }
  ports:
    - { name: http, port: 7433, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: supervisor
  namespace: moorline
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: moorline }
