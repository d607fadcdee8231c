# Needs a secret with the cluster's address and the keys:
#   kubectl create secret generic synrank --from-literal=SYNRANK_ENGINE=https://... \
#     --from-literal=SYNRANK_ENGINE_API_KEY=... --from-literal=SYNRANK_WRITE_KEY=... --from-literal=SYNRANK_READ_KEY=...
# Replicas keep no state: indexes, synonyms and weights are in the cluster, and lexicons are in the image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: synrank
spec:
  replicas: 2
  selector:
    matchLabels: {app: synrank}
  template:
    metadata:
      labels: {app: synrank}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # Or the service below would set SYNRANK_PORT to a URL.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: synrank
          image: synrank:0.1.0 # Built from deploy/Dockerfile and pushed to your registry.
          args: [serve, --workers, "2"]
          envFrom:
            - secretRef: {name: synrank}
          ports:
            - {name: http, containerPort: 8700}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # Until the pod has left the service's endpoints.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: synrank
spec:
  selector: {app: synrank}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: synrank
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: synrank}
