{{- define "keyferry.selector" -}}
app.kubernetes.io/name: keyferry
app.kubernetes.io/component: {{ eq .Values.mode "standalone" | ternary "operator" "forwarder" }}
{{- end }}

{{- define "keyferry.replicas" }}{{ if or (eq .Values.mode "standalone") .Values.function.url }}1{{ else }}0{{ end }}{{ end }}

{{- define "keyferry.podFields" -}}
enableServiceLinks: false
{{- range $field, $value := pick .Values.pod "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "keyferry.containerFields" -}}
image: {{ .Values.image | default .Values.nodeImage | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
