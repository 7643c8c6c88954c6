{{- if and (eq .Values.mode "function") (not .Values.image) }}
# The forwarder's code. A new version gets a new name, and so restarts the pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "keyferry.bundleName" . }}
  namespace: {{ include "keyferry.namespace" . }}
  labels: {{- include "keyferry.labels" . | nindent 4 }}
immutable: true
binaryData:
  forwarder.js.br: {{ include "keyferry.bundle" . }}
{{- end }}
{{- if .Values.gcp.workloadIdentityProvider }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keyferry-gcp
  namespace: {{ include "keyferry.namespace" . }}
  labels: {{- include "keyferry.labels" . | nindent 4 }}
data:
  gcp.json: {{ include "keyferry.gcpCredentials" . | quote }}
{{- end }}
