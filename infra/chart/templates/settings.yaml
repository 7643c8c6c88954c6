apiVersion: v1
kind: ConfigMap
metadata:
  name: keyferry
  namespace: {{ include "keyferry.namespace" . }}
  labels: {{- include "keyferry.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- .Values.settings | default dict | toYaml | nindent 4 }}
