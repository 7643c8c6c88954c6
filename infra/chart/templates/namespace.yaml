{{- $namespace := include "keyferry.namespace" . }}
{{- if and (ne .Release.Namespace $namespace) (include "keyferry.isOurs" (list . "v1" "Namespace" $namespace)) }}
# Kept on uninstall, with the digest key in it.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- include "keyferry.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
  annotations: {{- include "keyferry.keep" . | nindent 4 }}
{{- end }}
