apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rollproof
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: rollproof
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 80
  behavior:
    # The feeds of a pod that leaves all reconnect, so let one go at a time.
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 60}
