# These pods hold the chat tokens and run no repository code.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: threadsmith
  labels: {app.kubernetes.io/name: threadsmith}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: threadsmith}
  template:
    metadata:
      labels: {app.kubernetes.io/name: threadsmith}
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
          args: [serve, --only, chat, --host, 0.0.0.0, --config, /etc/threadsmith/threadsmith.yml]
          ports:
            - {name: http, containerPort: 3000}
          envFrom:
            - secretRef: {name: threadsmith}
          env:
            # Named, so that no pod starts without it and keeps its threads in a SQLite file that dies with it.
            - name: THREADSMITH_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: threadsmith, key: THREADSMITH_DATABASE_URL}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # Attachments are converted in bubblewrap, which makes a user namespace and needs an unmasked /proc.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            procMount: Unmasked
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 25Gi}
            limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 40Gi}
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
          lifecycle:
            # Requests keep arriving for a moment after the pod has left the Service.
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: config, mountPath: /etc/threadsmith, readOnly: true}
            - {name: cache, mountPath: /var/lib/threadsmith}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: threadsmith}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
