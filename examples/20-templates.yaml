apiVersion: kms.hanzo.ai/v1
kind: KMSSecret
metadata:
  name: connection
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
        keys: [DB_USER, DB_PASSWORD, DB_HOST]
  managedKubeSecretReferences:
    - secretName: connection
      secretNamespace: shop
      template:
        data:
          DSN: 'postgres://{{ .DB_USER.Value }}:{{ .DB_PASSWORD.Value | urlquery | replace "+" "%20" }}@{{ .DB_HOST.Value }}/shop'
          .env: |
            {{- range $key, $entry := . -}}
            {{ $key }}={{ $entry.Value | quote }}
            {{ end -}}
          # It has a random salt, and is made again only when one of these two values changes.
          htpasswd: '{{ htpasswd .DB_USER.Value .DB_PASSWORD.Value }}'
