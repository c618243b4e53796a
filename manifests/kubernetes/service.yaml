apiVersion: v1
kind: Service
metadata:
  name: threadsmith
  labels: {app.kubernetes.io/name: threadsmith}
spec:
  selector: {app.kubernetes.io/name: threadsmith}
  ports:
    - {name: http, port: 80, targetPort: http}
