# Replicas on a Redis of your own. docs/how-to/deploying.md says how to make the Secret "rollproof".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml

labels:
  - pairs:
      app.kubernetes.io/name: rollproof
    includeSelectors: true

images:
  - name: rollproof
    newName: registry.example/rollproof # Where you pushed the image.
    newTag: 0.4.0

# The settings that are no secret. A change here replaces the pods.
configMapGenerator:
  - name: rollproof
    literals:
      - ROLLPROOF_KEYS_DIR=/secrets
      # - ROLLPROOF_REDIS_CLUSTER=true
      # - ROLLPROOF_RATE_LIMIT=100/second
      # Your ingress. Unless it is listed, all callers without an API key count as one.
      # - FORWARDED_ALLOW_IPS=10.0.0.0/8
