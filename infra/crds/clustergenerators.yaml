# It admits exactly what the Hanzo KMS operator's CRD admits, so either one can be installed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustergenerators.kms.hanzo.ai
spec:
  group: kms.hanzo.ai
  scope: Cluster
  names:
    { kind: ClusterGenerator, listKind: ClusterGeneratorList, plural: clustergenerators, singular: clustergenerator }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          description: A recipe for values that any KMSPushSecret may generate. Changing it replaces each value made from it.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [kind]
              properties:
                kind: { type: string, enum: [Password, UUID] }
                generator:
                  type: object
                  properties:
                    uuidSpec: { type: object }
                    passwordSpec:
                      type: object
                      properties:
                        length: { type: integer, default: 24 }
                        digits: { type: integer, description: Exactly this many; a quarter of the length if unset. }
                        symbols: { type: integer, description: Exactly this many; a quarter of the length if unset. }
                        symbolCharacters: { type: string }
                        noUpper: { type: boolean, default: false }
                        allowRepeat: { type: boolean, default: false }
