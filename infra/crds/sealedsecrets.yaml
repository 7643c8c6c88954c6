# It admits exactly what the Sealed Secrets controller's CRD admits, so either one can be installed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sealedsecrets.bitnami.com
spec:
  group: bitnami.com
  scope: Namespaced
  names: { kind: SealedSecret, listKind: SealedSecretList, plural: sealedsecrets, singular: sealedsecret }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Status, type: string, jsonPath: '.status.conditions[0].message' }
        - { name: Synced, type: string, jsonPath: '.status.conditions[0].status' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Values that kubeseal has encrypted, from which keyferry makes the Secret of the same name.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [encryptedData]
              properties:
                encryptedData:
                  description: One ciphertext for each key of the Secret.
                  type: object
                  additionalProperties: { type: string }
                  x-kubernetes-preserve-unknown-fields: true
                data:
                  description: The oldest format, with a whole Secret in one ciphertext. Prefer encryptedData.
                  type: string
                  format: byte
                template:
                  description: The rest of the Secret.
                  type: object
                  properties:
                    type: { type: string }
                    immutable: { type: boolean, description: It counts only when the Secret is created. }
                    data:
                      description: Go templates for further keys. Their dot has the decrypted values.
                      type: object
                      nullable: true
                      additionalProperties: { type: string }
                    metadata:
                      type: object
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name: { type: string }
                        namespace: { type: string }
                        labels: { type: object, additionalProperties: { type: string } }
                        annotations: { type: object, additionalProperties: { type: string } }
                        finalizers: { type: array, items: { type: string } }
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                conditions:
                  description: The first is Synced.
                  type: array
                  items:
                    type: object
                    required: [status, type]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastUpdateTime: { type: string, format: date-time }
                      lastTransitionTime: { type: string, format: date-time }
