{{- $isStandalone := eq .Values.mode "standalone" }}
{{- if and $isStandalone (not .Values.image) }}{{ fail "mode: standalone needs image. Build one with `npm run push -- REGISTRY`." }}{{ end }}
{{- $pod := .Values.pod }}
{{- $identity := include "keyferry.identity" . | fromYaml }}
{{- $hasIdentityFiles := or $identity.audiences $pod.credentialsSecret }}
{{- $selector := include "keyferry.selector" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "keyferry.podAccount" . }}
  namespace: {{ include "keyferry.namespace" . }}
  labels: {{- include "keyferry.labels" . | nindent 4 }}
spec:
  replicas: {{ include "keyferry.replicas" . }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $selector ($pod.labels | default dict) | toYaml | nindent 8 }}
      {{- with $pod.annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "keyferry.podAccount" . }}
      {{- include "keyferry.podFields" . | nindent 6 }}
      containers:
        - name: keyferry
          {{- include "keyferry.containerFields" . | nindent 10 }}
          {{- if not .Values.image }}
          command:
            - node
            - --eval
            - vm.runInThisContext(zlib.brotliDecompressSync(fs.readFileSync('/opt/keyferry/forwarder.js.br')).toString(), 'forwarder.js')
          {{- end }}
          args:
            {{- if $isStandalone }}
            - run
            {{- if .Values.announcements }}
            - '--announce-listen=:8082'
            {{- end }}
            {{- else }}
            - forward
            - {{ print "--url=" .Values.function.url | quote }}
            - --auth={{ include "keyferry.gate" . }}
            {{- with .Values.azure.functionId }}
            - {{ print "--function-id=" . | quote }}
            {{- end }}
            {{- end }}
            # Both address families, whichever the cluster has.
            - '--health-listen=:8081'
            {{- if include "keyferry.relays" . }}
            - '--kubeseal-listen=:8080'
            {{- end }}
          {{- with merge dict ($pod.env | default dict) $identity.env }}
          env:
            {{- range $name, $value := . }}
            - { name: {{ quote $name }}, value: {{ quote $value }} }
            {{- end }}
          {{- end }}
          {{- with $pod.credentialsSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: health, containerPort: 8081 }
            {{- if and $isStandalone .Values.announcements }}
            - { name: announce, containerPort: 8082 }
            {{- end }}
            {{- if include "keyferry.relays" . }}
            - { name: http, containerPort: 8080 }
            {{- end }}
          readinessProbe:
            httpGet: { path: /healthz, port: health }
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 10
          resources: {{ $pod.resources | default dict | toJson }}
          volumeMounts:
            {{- if not .Values.image }}
            - { name: code, mountPath: /opt/keyferry, readOnly: true }
            {{- end }}
            {{- if $hasIdentityFiles }}
            - { name: identity, mountPath: {{ include "keyferry.identityFolder" . }}, readOnly: true }
            {{- end }}
      volumes:
        {{- if not .Values.image }}
        - name: code
          configMap: { name: {{ include "keyferry.bundleName" . }} }
        {{- end }}
        {{- if $hasIdentityFiles }}
        - name: identity
          projected:
            sources:
              {{- range $path, $audience := $identity.audiences }}
              - serviceAccountToken: { path: {{ $path }}, audience: {{ quote $audience }}, expirationSeconds: 3600 }
              {{- end }}
              {{- if .Values.gcp.workloadIdentityProvider }}
              - configMap: { name: keyferry-gcp }
              {{- end }}
              {{- with $pod.credentialsSecret }}
              - secret: { name: {{ quote . }} }
              {{- end }}
        {{- end }}
