# These pods take the runs. Add replicas for more runs at a time.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: threadsmith-runs
  labels: {app.kubernetes.io/name: threadsmith-runs}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: threadsmith-runs}
  template:
    metadata:
      labels: {app.kubernetes.io/name: threadsmith-runs}
    spec:
      automountServiceAccountToken: false
      # A Service called threadsmith would otherwise set THREADSMITH_ variables of its own.
      enableServiceLinks: false
      # The pod gets a user namespace, without which Kubernetes refuses an unmasked /proc.
      hostUsers: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      containers:
        - name: threadsmith
          image: threadsmith
          args: [serve, --only, runs, --host, 0.0.0.0, --config, /etc/threadsmith/threadsmith.yml]
          ports:
            - {name: http, containerPort: 3000}
          envFrom:
            - secretRef: {name: threadsmith}
          env:
            # Named, so that no pod starts without it and keeps its threads in a SQLite file that dies with it.
            - name: THREADSMITH_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: threadsmith, key: THREADSMITH_DATABASE_URL}
            # Repository code runs here, so these values of the secret are kept out.
            - {name: SLACK_BOT_TOKEN, value: ""}
            - {name: SLACK_APP_TOKEN, value: ""}
            - {name: SLACK_SIGNING_SECRET, value: ""}
            - {name: TEAMS_APP_ID, value: ""}
            - {name: TEAMS_APP_PASSWORD, value: ""}
            - {name: TEAMS_TENANT_ID, value: ""}
            - {name: THREADSMITH_CONSOLE_TOKEN, value: ""}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # bubblewrap makes a user namespace, mounts in it, and needs an unmasked /proc to mount its own.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            procMount: Unmasked
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 25Gi}
            # The server, and `max_runs` times `sandbox.memory_mb`.
            limits: {cpu: "4", memory: 10Gi, ephemeral-storage: 40Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/threadsmith, readOnly: true}
            - {name: cache, mountPath: /var/lib/threadsmith}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: threadsmith}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
