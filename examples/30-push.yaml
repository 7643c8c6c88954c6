apiVersion: kms.hanzo.ai/v1
kind: ClusterGenerator
metadata:
  name: strong-password
spec:
  kind: Password
  generator:
    passwordSpec: { length: 32, symbolCharacters: '-_', symbols: 2 }
---
apiVersion: v1
kind: Secret
metadata:
  name: cache
  namespace: shop
stringData:
  CACHE_USER: shop
---
# Puts CACHE_USER, and a CACHE_PASSWORD that is made once, into the KMS.
apiVersion: kms.hanzo.ai/v1
kind: KMSPushSecret
metadata:
  name: cache
  namespace: shop
spec:
  hostAPI: http://127.0.0.1:8200
  resyncInterval: 10m
  deletionPolicy: Delete
  authentication:
    universalAuth:
      credentialsRef: { secretName: kms-login, secretNamespace: shop }
  destination: { projectId: acme, environmentSlug: prod, secretsPath: /cache }
  push:
    secret: { secretName: cache, secretNamespace: shop }
    generators:
      - destinationSecretName: CACHE_PASSWORD
        generatorRef: { kind: Password, name: strong-password }
