# No Widget owns this, so only the finalizer can take a deleted Widget's line out of it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalog
