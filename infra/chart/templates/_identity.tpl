{{- define "keyferry.identityFolder" }}/var/run/secrets/keyferry{{ end }}

{{/*
What each cloud's SDK needs in order to become the pod's identity: variables, and audiences for its token.
The chart projects the tokens itself, so that the cluster needs no webhook for it.
*/}}
{{- define "keyferry.identity" }}
{{- $folder := include "keyferry.identityFolder" . }}
{{- $env := dict }}
{{- $audiences := dict }}
{{- with .Values.aws.region }}{{ $_ := set $env "AWS_REGION" . }}{{ end }}
{{- with .Values.aws.roleArn }}
{{- $_ := merge $env (dict "AWS_ROLE_ARN" . "AWS_WEB_IDENTITY_TOKEN_FILE" (print $folder "/aws-token")) }}
{{- $_ := set $audiences "aws-token" "sts.amazonaws.com" }}
{{- end }}
{{- with .Values.gcp.workloadIdentityProvider }}
{{- $_ := set $env "GOOGLE_APPLICATION_CREDENTIALS" (print $folder "/gcp.json") }}
{{- $_ := set $audiences "gcp-token" (print "https://iam.googleapis.com/" .) }}
{{- else }}
{{- if and .Values.pod.credentialsSecret (eq .Values.cloud "gcp") }}{{ $_ := set $env "GOOGLE_APPLICATION_CREDENTIALS" (print $folder "/key.json") }}{{ end }}
{{- end }}
{{- with .Values.azure.clientId }}
{{- $tenant := required "azure.clientId needs azure.tenantId." $.Values.azure.tenantId }}
{{- $_ := merge $env (dict "AZURE_CLIENT_ID" . "AZURE_TENANT_ID" $tenant "AZURE_FEDERATED_TOKEN_FILE" (print $folder "/azure-token")) }}
{{- $_ := set $audiences "azure-token" "api://AzureADTokenExchange" }}
{{- end }}
{{- toYaml (dict "env" $env "audiences" $audiences) }}
{{- end }}

{{/* Google's credential configuration for a federated pod. It holds no secret. */}}
{{- define "keyferry.gcpCredentials" }}
{{- $account := required "gcp.workloadIdentityProvider needs gcp.serviceAccount." .Values.gcp.serviceAccount }}
{{- toJson (dict
  "type" "impersonated_service_account"
  "service_account_impersonation_url" (printf "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/%s:generateAccessToken" $account)
  "source_credentials" (dict
    "type" "external_account"
    "audience" (print "//iam.googleapis.com/" .Values.gcp.workloadIdentityProvider)
    "subject_token_type" "urn:ietf:params:oauth:token-type:jwt"
    "token_url" "https://sts.googleapis.com/v1/token"
    "credential_source" (dict "file" (print (include "keyferry.identityFolder" .) "/gcp-token")))) }}
{{- end }}
