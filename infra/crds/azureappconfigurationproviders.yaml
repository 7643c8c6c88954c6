# It admits exactly what the Azure App Configuration provider's CRD admits, so either one can be installed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: azureappconfigurationproviders.azconfig.io
spec:
  group: azconfig.io
  scope: Namespaced
  names:
    kind: AzureAppConfigurationProvider
    listKind: AzureAppConfigurationProviderList
    plural: azureappconfigurationproviders
    singular: azureappconfigurationprovider
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          description: Copies an App Configuration store into a ConfigMap, and its Key Vault references into Secrets.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [target]
              properties:
                endpoint: { type: string, format: uri, description: The store's URL. }
                connectionStringReference:
                  description: In place of endpoint and auth, a Secret with the key azure_app_configuration_connection_string.
                  type: string
                replicaDiscoveryEnabled: { type: boolean, default: true }
                loadBalancingEnabled: { type: boolean, default: false }
                auth:
                  description: One way to log in to the store. With none, keyferry's own managed identity, if that is granted.
                  type: object
                  properties:
                    managedIdentityClientId: { type: string }
                    servicePrincipalReference: { type: string }
                    workloadIdentity: &workloadIdentity
                      description: Only serviceAccountName is supported.
                      type: object
                      properties:
                        serviceAccountName: { type: string }
                        managedIdentityClientId: { type: string }
                        managedIdentityClientIdReference:
                          type: object
                          required: [configMap, key]
                          properties:
                            configMap: { type: string }
                            key: { type: string }
                target:
                  type: object
                  required: [configMapName]
                  properties:
                    configMapName: &name
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'
                    configMapData: &layout
                      description: One entry for each value, or one file named by key.
                      type: object
                      properties:
                        type: { type: string, default: default, enum: [default, json, yaml, properties] }
                        key: { type: string }
                        separator: { type: string, minLength: 1, maxLength: 50 }
                configuration:
                  type: object
                  properties:
                    selectors: &selectors
                      description: What to read. Of equal keys, the one that is selected last wins.
                      type: array
                      items:
                        type: object
                        properties:
                          keyFilter: { type: string }
                          labelFilter: { type: string }
                          snapshotName: { type: string }
                          tagFilters:
                            type: array
                            maxItems: 5
                            items: { type: string, minLength: 1, pattern: '^[^=]+=[^=]*$' }
                    trimKeyPrefixes: { type: array, items: { type: string } }
                    refresh:
                      type: object
                      properties:
                        enabled: &enabled { type: boolean, default: false }
                        interval: &interval { type: string, format: duration, default: 30s }
                        monitoring:
                          description: Sentinels. Other changes wait until one of these changes.
                          type: object
                          required: [keyValues]
                          properties:
                            keyValues:
                              type: array
                              minItems: 1
                              items:
                                type: object
                                required: [key]
                                properties:
                                  key: { type: string }
                                  label: { type: string, default: "\0" }
                featureFlag:
                  type: object
                  properties:
                    selectors: *selectors
                    refresh:
                      type: object
                      required: [interval]
                      properties: { enabled: *enabled, interval: *interval }
                secret:
                  description: Where Key Vault references go, and how to log in to the vaults.
                  type: object
                  required: [target]
                  properties:
                    target:
                      type: object
                      required: [secretName]
                      properties: { secretName: *name, secretData: *layout }
                    refresh:
                      type: object
                      required: [interval]
                      properties:
                        enabled: *enabled
                        interval: { type: string, format: duration }
                    auth:
                      type: object
                      properties:
                        managedIdentityClientId: { type: string }
                        servicePrincipalReference: { type: string }
                        workloadIdentity: *workloadIdentity
                        keyVaults:
                          type: array
                          items:
                            type: object
                            required: [uri]
                            properties:
                              uri: { type: string, format: uri }
                              managedIdentityClientId: { type: string }
                              servicePrincipalReference: { type: string }
                              workloadIdentity: *workloadIdentity
            status:
              description: Its times move on a change, and not at each poll.
              type: object
              properties:
                phase: { type: string }
                message: { type: string }
                lastReconcileTime: &time { type: string, format: date-time }
                lastSyncTime: *time
                refreshStatus:
                  type: object
                  properties:
                    lastKeyValueRefreshTime: *time
                    lastFeatureFlagRefreshTime: *time
                    lastKeyVaultReferenceRefreshTime: *time
