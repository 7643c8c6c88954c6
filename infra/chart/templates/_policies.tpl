{{/*
CEL: the map at a path is the same before and after, but for some keys. Takes the path, and a condition on `key`.
An absent map counts as empty.
*/}}
{{- define "keyferry.unchanged" }}
{{- $path := splitList "." (first .) | compact }}
{{- $suffix := empty $path | ternary "" (printf ".?%s.orValue({})" (join ".?" $path)) }}
{{- $new := print "dyn(object)" $suffix }}
{{- $old := print "dyn(oldObject)" $suffix -}}
[[{{ $new }}, {{ $old }}], [{{ $old }}, {{ $new }}]].all(pair, pair[0].all(key, {{ last . }} || (key in pair[1] && pair[0][key] == pair[1][key])))
{{- end }}

{{/* The keys of metadata that the API server changes by itself. */}}
{{- define "keyferry.bookkeeping" }}key in ['managedFields', 'generation', 'resourceVersion']{{ end }}

{{/* A policy for the function's identity alone, with its binding. Takes root, name, rules and validations. */}}
{{- define "keyferry.policy" }}
{{- $users := list }}
{{- $groups := list }}
{{- with include "keyferry.functionAccount" .root }}
{{- $users = list (printf "system:serviceaccount:%s:%s" (include "keyferry.namespace" $.root) .) }}
{{- else }}
{{- range .root.Values.function.subjects }}
{{- if eq .kind "User" }}{{ $users = append $users .name }}{{ else }}{{ $groups = append $groups .name }}{{ end }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keyferry-{{ .name }}
  labels: {{- include "keyferry.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range .rules }}
      - { apiGroups: [{{ quote (first .) }}], apiVersions: ['*'], resources: {{ rest . | toJson }}, operations: [CREATE, UPDATE, DELETE] }
      {{- end }}
  matchConditions:
    - name: by-keyferry
      expression: {{ printf "request.userInfo.username in %s || request.userInfo.?groups.orValue([]).exists(group, group in %s)" (toJson $users) (toJson $groups) | quote }}
  validations:
    {{- range .validations }}
    - message: {{ first . | quote }}
      reason: Forbidden
      expression: {{ rest . | join " && " | quote }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keyferry-{{ .name }}
  labels: {{- include "keyferry.labels" .root | nindent 4 }}
spec:
  policyName: keyferry-{{ .name }}
  validationActions: [Deny]
{{- end }}
