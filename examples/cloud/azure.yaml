apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: kms.hanzo.ai/v1
kind: KMSSecret
metadata:
  name: database
  namespace: shop
spec:
  hostAPI: https://app.infisical.com
  authentication:
    azureAuth:
      identityId: your-identity-id
      secretsScope: { projectSlug: acme, envSlug: prod, secretsPath: /shop, keys: [DB_USER, DB_PASSWORD] }
  managedKubeSecretReferences:
    - { secretName: database, secretNamespace: shop }
