apiVersion: v1
kind: Namespace
metadata:
  name: ipam-operator-system
