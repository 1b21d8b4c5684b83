apiVersion: ipam.example.com/v1
kind: IPPool
metadata:
  name: office
spec:
  cidr: 10.0.0.0/29
---
apiVersion: ipam.example.com/v1
kind: IPClaim
metadata:
  name: web
spec:
  pool: office
  hostname: web.example.com
