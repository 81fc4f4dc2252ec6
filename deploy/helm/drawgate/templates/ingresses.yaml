{{- define "drawgate.backend" -}}
backend:
  service: {name: {{ .name }}, port: {name: {{ .scheme }}}}
{{- end }}

{{- $parts := include "drawgate.parts" . | fromYaml }}
{{- range $parts }}
{{- /* Key managers with no URL of their own are behind control's Ingress. */}}
{{- if and .ingress.enabled (or .url (ne .component "keys")) }}
{{- $host := (urlParse (required (printf "the Ingress of %s needs its url" .component) .url)).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .name }}
  labels: {{- include "drawgate.labels" . | nindent 4 }}
  {{- with .ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- if and (eq .component "control") $parts.keys }}
          # Clients look for the metadata below the issuer, wherever the endpoints are.
          # Some controllers take a path with a dot only with this type.
          - path: /.well-known/openid-configuration
            pathType: ImplementationSpecific
            {{- include "drawgate.backend" $parts.keys | nindent 12 }}
          - path: /.well-known/oauth-authorization-server
            pathType: ImplementationSpecific
            {{- include "drawgate.backend" $parts.keys | nindent 12 }}
          - path: /oauth2
            pathType: Prefix
            {{- include "drawgate.backend" $parts.keys | nindent 12 }}
          {{- end }}
          - path: /
            pathType: Prefix
            {{- include "drawgate.backend" . | nindent 12 }}
{{- end }}
{{- end }}
