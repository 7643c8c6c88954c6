{{- if include "keyferry.hasService" . }}
{{- $system := include "keyferry.namespace" . }}
{{- $kubeseal := .Values.kubeseal }}
{{- $pod := include "keyferry.selector" . | fromYaml }}
{{- $hop := dict "app.kubernetes.io/name" "keyferry" "app.kubernetes.io/component" "kubeseal-hop" }}
{{- $needsHop := ne $kubeseal.namespace $system }}
{{- $services := list (list $kubeseal.namespace $kubeseal.serviceName ($needsHop | ternary $hop $pod)) }}
{{- if $needsHop }}{{ $services = append $services (list $system "keyferry-kubeseal" $pod) }}{{ end }}
{{- range $services }}
---
apiVersion: v1
kind: Service
metadata:
  namespace: {{ index . 0 | quote }}
  name: {{ index . 1 | quote }}
  labels: {{- include "keyferry.labels" $ | nindent 4 }}
spec:
  selector: {{ index . 2 | toJson }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- end }}
{{- if $needsHop }}
---
# The API server proxies only to a pod in the Service's own namespace. This one passes bytes on, and has no credential.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: {{ quote $kubeseal.namespace }}
  name: keyferry-kubeseal-hop
  labels: {{- include "keyferry.labels" . | nindent 4 }}
spec:
  replicas: {{ include "keyferry.replicas" . }}
  selector:
    matchLabels: {{ toJson $hop }}
  template:
    metadata:
      labels: {{ toJson $hop }}
    spec:
      automountServiceAccountToken: false
      {{- include "keyferry.podFields" . | nindent 6 }}
      containers:
        - name: hop
          {{- include "keyferry.containerFields" . | nindent 10 }}
          command:
            - node
            - --eval
            - |
              const { FORWARDER, POD_IP } = process.env;
              const pass = (client) => stream.pipeline(client, net.connect(8080, FORWARDER), client, () => client.destroy());
              net.createServer(pass).listen(8080, POD_IP);
              process.on('SIGTERM', () => process.exit());
          env:
            - { name: FORWARDER, value: keyferry-kubeseal.{{ $system }}.svc }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 1m, memory: 32Mi }
            limits: { memory: 128Mi }
{{- end }}
{{- end }}
