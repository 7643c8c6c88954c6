apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
# The demo's stand-in KMS accepts this login. Keep real ones out of Git.
apiVersion: v1
kind: Secret
metadata:
  name: kms-login
  namespace: shop
stringData:
  clientId: demo
  clientSecret: demo-only
---
apiVersion: kms.hanzo.ai/v1
kind: KMSSecret
metadata:
  name: database
  namespace: shop
spec:
  hostAPI: http://127.0.0.1:8200
  resyncInterval: 5
  authentication:
    universalAuth:
      credentialsRef: { secretName: kms-login, secretNamespace: shop }
      secretsScope:
        projectSlug: acme
        envSlug: prod
        secretsPath: /shop
        keys: [DB_USER, DB_PASSWORD]
  managedKubeSecretReferences:
    - { secretName: database, secretNamespace: shop, creationPolicy: Owner }
---
apiVersion: kms.hanzo.ai/v1
kind: KMSSecret
metadata:
  name: endpoints
  namespace: shop
spec:
  hostAPI: http://127.0.0.1:8200
  authentication:
    universalAuth:
      credentialsRef: { secretName: kms-login, secretNamespace: shop }
      secretsScope:
        projectSlug: acme
        envSlug: prod
        secretsPath: /shop
        keys: [DB_HOST]
  managedKubeConfigMapReferences:
    - { configMapName: endpoints, configMapNamespace: shop }
