apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollproof
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rollproof
