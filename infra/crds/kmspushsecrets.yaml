# It admits exactly what the Hanzo KMS operator's CRD admits, so either one can be installed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kmspushsecrets.kms.hanzo.ai
spec:
  group: kms.hanzo.ai
  scope: Namespaced
  names: { kind: KMSPushSecret, listKind: KMSPushSecretList, plural: kmspushsecrets, singular: kmspushsecret }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Reconciled
          type: string
          jsonPath: .status.conditions[?(@.type=="kms.hanzo.ai/Reconcile")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="kms.hanzo.ai/Reconcile")].message
      schema:
        openAPIV3Schema:
          description: Copies a Secret's values, or generated ones, into a KMS.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [destination, push]
              properties:
                hostAPI:
                  description: The server's URL. keyferry's settings must allow its host.
                  type: string
                resyncInterval:
                  description: How often to compare with the KMS, such as 10m. If unset, only when something here changes.
                  type: string
                updatePolicy:
                  description: With Replace, a value that this object did not create is overwritten. Otherwise it is left alone.
                  type: string
                deletionPolicy:
                  description: With Delete, a pushed value is deleted once its key or this object is gone. Otherwise it stays.
                  type: string
                destination:
                  type: object
                  required: [environmentSlug, projectId, secretsPath]
                  properties:
                    projectId: { type: string }
                    environmentSlug: { type: string }
                    secretsPath: { type: string }
                push:
                  type: object
                  properties:
                    secret:
                      type: object
                      required: [secretName, secretNamespace]
                      properties:
                        secretName: { type: string }
                        secretNamespace: { type: string }
                        template:
                          description: Go templates by key, in place of the values. includeAllSecrets keeps the values too.
                          type: object
                          properties:
                            includeAllSecrets: { type: boolean }
                            data: { type: object, additionalProperties: { type: string } }
                    generators:
                      description: Values that are made once, each by a ClusterGenerator.
                      type: array
                      items:
                        type: object
                        required: [destinationSecretName, generatorRef]
                        properties:
                          destinationSecretName: { type: string }
                          generatorRef:
                            type: object
                            required: [kind, name]
                            properties:
                              name: { type: string }
                              kind: { type: string, allOf: [{ enum: [Password, UUID] }, { enum: [Password, UUID] }] }
                authentication:
                  description: How to log in. Set one method.
                  type: object
                  properties:
                    universalAuth:
                      type: object
                      required: [credentialsRef]
                      properties:
                        credentialsRef: &secretReference
                          type: object
                          required: [secretName, secretNamespace]
                          properties:
                            secretName: { type: string }
                            secretNamespace: { type: string }
                    kubernetesAuth:
                      type: object
                      required: [identityId, serviceAccountRef]
                      properties:
                        identityId: { type: string }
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
                      required: [identityId]
                      properties:
                        identityId: { type: string }
                    gcpIdTokenAuth: *identityLogin
                    gcpIamAuth:
                      type: object
                      required: [identityId, serviceAccountKeyFilePath]
                      properties:
                        identityId: { type: string }
                        serviceAccountKeyFilePath: { type: string }
                    azureAuth:
                      type: object
                      required: [identityId]
                      properties:
                        identityId: { type: string }
                        resource: { type: string }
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
                mnemonicSecretRef: *secretReference
                servicePath: { type: string }
            status:
              type: object
              required: [conditions, managedSecrets]
              properties:
                managedSecrets:
                  description: The names that this object holds at its destination.
                  type: object
                  additionalProperties: { type: string }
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
