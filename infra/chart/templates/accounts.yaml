apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "keyferry.podAccount" . }}
  namespace: {{ include "keyferry.namespace" . }}
  labels: {{- include "keyferry.labels" . | nindent 4 }}
  {{- with .Values.gcp.serviceAccount }}
  annotations:
    iam.gke.io/gcp-service-account: {{ quote . }}
  {{- end }}
{{- if eq (include "keyferry.functionAccount" .) "keyferry-function" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keyferry-function
  namespace: {{ include "keyferry.namespace" . }}
  labels: {{- include "keyferry.labels" . | nindent 4 }}
{{- end }}
