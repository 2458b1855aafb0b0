apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollproof
spec:
  # No `replicas`: each apply would undo the autoscaler's choice.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    spec:
      automountServiceAccountToken: false
      # Or else the Service's address would arrive in variables with the prefix of our settings.
      enableServiceLinks: false
      # 5 seconds to leave the Service, 20 for requests in flight, and some to spare.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollproof
      containers:
        # One worker a pod, which writes no file. The autoscaler adds pods.
        - name: rollproof
          image: rollproof
          ports:
            - name: http
              containerPort: 8000
          envFrom:
            - configMapRef:
                name: rollproof
          env:
            - name: ROLLPROOF_REDIS_URL
              valueFrom:
                secretKeyRef: {name: rollproof, key: redis-url}
            - name: ROLLPROOF_API_KEYS
              valueFrom:
                secretKeyRef: {name: rollproof, key: api-keys, optional: true}
            - name: ROLLPROOF_ADMIN_KEYS
              valueFrom:
                secretKeyRef: {name: rollproof, key: admin-keys, optional: true}
            - name: ROLLPROOF_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {name: rollproof, key: webhook-url, optional: true}
            - name: ROLLPROOF_WEBHOOK_SECRET
              valueFrom:
                secretKeyRef: {name: rollproof, key: webhook-secret, optional: true}
          volumeMounts:
            - name: secrets
              mountPath: /secrets
              readOnly: true
          # No limit on CPU: a worker uses about one core at most, and throttling adds latency.
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is leaving.
            preStop:
              sleep:
                seconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: secrets
          secret:
            secretName: rollproof
            defaultMode: 288 # 0440
