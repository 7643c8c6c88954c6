{{- if .Values.installCrds }}
{{- range include "keyferry.kinds" . | fromYaml }}
{{- $crd := include "keyferry.built" (list $ (printf "files/crds/%s.yaml" .plural)) | fromYaml }}
{{- if include "keyferry.isOurs" (list $ $crd.apiVersion $crd.kind $crd.metadata.name) }}
{{- $_ := set $crd.metadata "annotations" (include "keyferry.keep" $ | fromYaml) }}
---
# Deleting a CRD deletes its objects, and the Secrets that they own.
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
