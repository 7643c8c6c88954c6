{{/* Not empty if the settings enable the kind. */}}
{{- define "keyferry.unseals" }}{{ if hasKey (include "keyferry.kinds" . | fromYaml) "SealedSecret" }}yes{{ end }}{{ end }}

{{- define "keyferry.keyNamespace" }}{{ ((.Values.settings).sealedSecrets).keyNamespace | default "kube-system" }}{{ end }}

{{- define "keyferry.keyPrefix" }}{{ ((.Values.settings).sealedSecrets).keyPrefix | default "sealed-secrets-key" }}{{ end }}

{{/* Not empty if the pod takes kubeseal's calls. */}}
{{- define "keyferry.relays" }}{{ if and (include "keyferry.unseals" .) .Values.kubeseal.enabled }}yes{{ end }}{{ end }}

{{/* Not empty if kubeseal's Service is this release's to make, which it is not while the old controller's is there. */}}
{{- define "keyferry.hasService" }}
{{- if include "keyferry.relays" . }}{{ include "keyferry.isOurs" (list . "v1" "Service" .Values.kubeseal.serviceName .Values.kubeseal.namespace) }}{{ end }}
{{- end }}

{{/* GKE refuses a binding to the group of all users. */}}
{{- define "keyferry.proxiers" }}
{{- $subjects := list }}
{{- range .Values.roleSubjects.serviceProxier }}
{{- if not (and (eq .name "system:authenticated") (contains "-gke" $.Capabilities.KubeVersion.Version)) }}{{ $subjects = append $subjects . }}{{ end }}
{{- end }}
{{- toYaml $subjects }}
{{- end }}

{{- define "keyferry.rules.unsealer" }}
{{- include "keyferry.rule" (list "bitnami.com" "sealedsecrets" "get list patch") }}
{{- include "keyferry.rule" (list "bitnami.com" "sealedsecrets/status" "update") }}
{{- include "keyferry.rule" (list "" "secrets" "get list create patch") }}
{{- include "keyferry.rule" (list "" "events" "create") }}
{{- if .isClusterWide }}{{ include "keyferry.rules.oldController" . }}{{ end }}
{{- end }}

{{- define "keyferry.rules.keyAdmin" }}
{{- include "keyferry.rule" (list "" "secrets" "list create") }}
{{- include "keyferry.rule" (list "" "secrets" "get" (list .keyPrefix)) }}
{{- include "keyferry.rules.oldController" . }}
{{- end }}

{{/* The old controller holds no Lease, so only its Deployment shows that it runs. */}}
{{- define "keyferry.rules.oldController" }}{{ include "keyferry.rule" (list "apps" "deployments" "list") }}{{ end }}

{{- define "keyferry.rules.watchKeys" }}{{ include "keyferry.rule" (list "" "secrets" "list watch") }}{{ end }}

{{- define "keyferry.rules.serviceProxier" }}
{{- include "keyferry.rule" (list "" "services" "get" (list .name)) }}
{{- include "keyferry.rule" (list "" "services/proxy" "get create" (list .name (printf "http:%s:" .name) (printf "http:%s:http" .name))) }}
{{- end }}
