# It admits exactly what the Hanzo KMS operator's CRD admits, so either one can be installed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kmssecrets.kms.hanzo.ai
spec:
  group: kms.hanzo.ai
  scope: Namespaced
  names: { kind: KMSSecret, listKind: KMSSecretList, plural: kmssecrets, singular: kmssecret }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Authenticated
          type: string
          jsonPath: .status.conditions[?(@.type=="kms.hanzo.ai/LoadedKMSToken")].status
        - name: Synced
          type: string
          jsonPath: .status.conditions[?(@.type=="kms.hanzo.ai/ReadyToSyncSecrets")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="kms.hanzo.ai/ReadyToSyncSecrets")].message
      schema:
        openAPIV3Schema:
          description: Copies values from a KMS into Secrets and ConfigMaps, and keeps them current.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [resyncInterval]
              properties:
                hostAPI:
                  description: The server's URL. keyferry's settings must allow its host.
                  type: string
                resyncInterval:
                  description: Seconds between fetches. 0 means 60.
                  type: integer
                  default: 60
                tls:
                  type: object
                  properties:
                    caRef:
                      description: A Secret key with PEM certificates to trust besides the public roots.
                      type: object
                      required: [key, secretName, secretNamespace]
                      properties:
                        key: { type: string }
                        secretName: { type: string }
                        secretNamespace: { type: string }
                authentication:
                  description: How to log in, and what to read. Set one method.
                  type: object
                  properties:
                    universalAuth:
                      description: Logs in with the keys clientId and clientSecret of a Secret.
                      type: object
                      required: [credentialsRef, secretsScope]
                      properties:
                        credentialsRef: &secretReference
                          type: object
                          required: [secretName, secretNamespace]
                          properties:
                            secretName: { type: string }
                            secretNamespace: { type: string }
                        secretsScope: &secretsScope
                          type: object
                          required: [envSlug, keys, projectSlug, secretsPath]
                          properties:
                            projectSlug: { type: string, description: The project or organisation. }
                            envSlug: { type: string, description: The environment. }
                            secretsPath: { type: string, description: The folder; "/" is the root. }
                            keys:
                              description: The values to read. One named X.b64 is decoded, and written as X.
                              type: array
                              minItems: 1
                              maxItems: 128
                              items: { type: string }
                    kubernetesAuth:
                      type: object
                      required: [identityId, secretsScope, serviceAccountRef]
                      properties:
                        identityId: { type: string }
                        secretsScope: *secretsScope
                        autoCreateServiceAccountToken: { type: boolean }
                        serviceAccountTokenAudiences: { type: array, items: { type: string } }
                        serviceAccountRef:
                          type: object
                          required: [name, namespace]
                          properties:
                            name: { type: string }
                            namespace: { type: string }
                    awsIamAuth: &identityLogin
                      type: object
                      required: [identityId, secretsScope]
                      properties:
                        identityId: { type: string }
                        secretsScope: *secretsScope
                    gcpIdTokenAuth: *identityLogin
                    gcpIamAuth:
                      type: object
                      required: [identityId, secretsScope, serviceAccountKeyFilePath]
                      properties:
                        identityId: { type: string }
                        secretsScope: *secretsScope
                        serviceAccountKeyFilePath: { type: string }
                    azureAuth:
                      type: object
                      required: [identityId, secretsScope]
                      properties:
                        identityId: { type: string }
                        secretsScope: *secretsScope
                        resource: { type: string }
                    serviceToken:
                      type: object
                      required: [secretsScope, serviceTokenSecretReference]
                      properties:
                        serviceTokenSecretReference: *secretReference
                        secretsScope:
                          type: object
                          required: [envSlug, secretsPath]
                          properties:
                            envSlug: { type: string }
                            secretsPath: { type: string }
                            recursive: { type: boolean }
                    serviceAccount:
                      type: object
                      required: [environmentName, projectId, serviceAccountSecretReference]
                      properties:
                        environmentName: { type: string }
                        projectId: { type: string }
                        serviceAccountSecretReference: *secretReference
                managedKubeSecretReferences:
                  description: The Secrets to write.
                  type: array
                  items: &secretTarget
                    type: object
                    required: [secretName, secretNamespace]
                    properties:
                      secretName: { type: string }
                      secretNamespace: { type: string }
                      secretType: { type: string, default: Opaque }
                      creationPolicy: &creationPolicy
                        description: With Owner, deleting this object deletes the target. Any other value keeps it.
                        type: string
                        default: Orphan
                      template: &template
                        description: Go templates by key, in place of the values. includeAllSecrets keeps the values too.
                        type: object
                        properties:
                          includeAllSecrets: { type: boolean }
                          data: { type: object, additionalProperties: { type: string } }
                managedSecretReference: *secretTarget
                managedKubeConfigMapReferences:
                  description: The ConfigMaps to write. They get the same values as the Secrets.
                  type: array
                  items:
                    type: object
                    required: [configMapName, configMapNamespace]
                    properties:
                      configMapName: { type: string }
                      configMapNamespace: { type: string }
                      creationPolicy: *creationPolicy
                      template: *template
                tokenSecretReference: *secretReference
                mnemonicSecretRef: *secretReference
                servicePath: { type: string }
            status:
              type: object
              required: [conditions]
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [lastTransitionTime, message, reason, status, type]
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      message: { type: string, maxLength: 32768 }
                      lastTransitionTime: { type: string, format: date-time }
                      observedGeneration: { type: integer, format: int64, minimum: 0 }
