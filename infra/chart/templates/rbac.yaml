{{- $system := include "keyferry.namespace" . }}
{{- $kinds := include "keyferry.kinds" . | fromYaml }}
{{- $reach := include "keyferry.reach" . | fromYaml }}

{{- $excluded := include "keyferry.pattern" $reach.exclude }}
{{- $included := list }}
{{- range $reach.include }}{{ if or (contains "*" .) (not (regexMatch $excluded .)) }}{{ $included = append $included . | uniq }}{{ end }}{{ end }}
{{- $granted := list }}
{{- range $reach.granted }}{{ if or (contains "*" .) (not (regexMatch $excluded .)) }}{{ $granted = append $granted . }}{{ end }}{{ end }}
{{- if contains "*" (join "" $included) }}{{ $granted = list }}{{ end }}

{{- $pod := list (dict "kind" "ServiceAccount" "name" (include "keyferry.podAccount" .) "namespace" $system) }}
{{- $function := list }}
{{- with include "keyferry.functionAccount" . }}
{{- $function = list (dict "kind" "ServiceAccount" "name" . "namespace" $system) }}
{{- else }}
{{- range .Values.function.subjects }}{{ $function = append $function (merge (dict "apiGroup" "rbac.authorization.k8s.io") .) }}{{ end }}
{{- end }}

{{- $names := concat (list $system) $included $granted | uniq }}
{{- $roles := list
  (list "function-objects" $function $included "objects" dict)
  (list "function-granted" $function $granted "granted" dict)
  (list "function-state" $function (list $system) "state" dict)
  (list "function-cluster" $function (list "*") "cluster" (dict "names" $names "namespaceVerbs" "get list" "sharedVerbs" "get" "predecessors" true))
  (list "forwarder-objects" $pod $included "watches" dict)
  (list "forwarder-settings" $pod (list $system) "watchSettings" dict)
  (list "forwarder-cluster" $pod (list "*") "cluster" (dict "names" (prepend $included $system | uniq) "namespaceVerbs" "list watch" "sharedVerbs" "list watch"))
}}
{{- range $roles }}
{{- $rules := include (print "keyferry.rules." (index . 3)) (merge (dict "kinds" $kinds "requestTokens" $.Values.requestTokens) (index . 4)) }}
{{- include "keyferry.role" (dict "root" $ "name" (print "keyferry-" (index . 0)) "subjects" (index . 1) "namespaces" (index . 2) "rules" $rules) }}
{{- end }}
