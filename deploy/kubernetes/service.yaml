apiVersion: v1
kind: Service
metadata:
  name: rollproof
spec:
  ports:
    - name: http
      port: 80
      targetPort: http
