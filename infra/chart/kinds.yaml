# What the templates need to know about each kind.
KMSSecret:
  group: kms.hanzo.ai
  plural: kmssecrets
  # The leader Lease of the controller that it replaces, to see whether that still runs.
  predecessorLease: cf2b8c44.lux.network
  # The administrator's ConfigMaps that every object may read.
  sharedConfigMaps: [kms-config]
