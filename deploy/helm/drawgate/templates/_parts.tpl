{{/* What every name starts with. A Service's name must start with a letter. */}}
{{- define "drawgate.name" -}}
{{ regexMatch "^drawgate" .Release.Name | ternary .Release.Name (print "drawgate-" .Release.Name) | replace "." "-" }}
{{- end }}

{{- define "drawgate.selector" -}}
app.kubernetes.io/name: drawgate
app.kubernetes.io/instance: {{ .release | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "drawgate.labels" -}}
{{ include "drawgate.selector" . }}
app.kubernetes.io/managed-by: Helm
{{- end }}

{{/*
The release's parts, in YAML: control, keys and each gateway environment, each with the defaults filled in, and with its
name, roles, port, settings and secret files. The other templates only lay these out.
*/}}
{{- define "drawgate.parts" -}}
{{- $values := .Values }}
{{- $given := list }}
{{- if $values.control.enabled }}
  {{- $_ := required "control.url is required: the console's public URL" $values.control.url }}
  {{- $roles := $values.keys.separate | ternary "control" "control,keys" }}
  {{- $given = append $given (merge (dict "component" "control" "roles" $roles) $values.control) }}
  {{- if $values.keys.separate }}
    {{- $given = append $given (merge (dict "component" "keys" "roles" "keys") $values.keys) }}
  {{- end }}
{{- end }}
{{- if and (not (and $values.control.enabled $values.keys.separate)) (or $values.keys.url (omit $values.keys "url" "separate")) }}
  {{- fail "the values under `keys` need keys.separate and control.enabled" }}
{{- end }}
{{- range $values.gateways }}
  {{- $given = append $given (merge (dict "component" (print "gateway-" .environment) "roles" "gateway") .) }}
{{- end }}

{{- $parts := dict }}
{{- range $given }}
  {{- $part := mergeOverwrite (deepCopy $values.defaults) (deepCopy .) }}
  {{- $name := printf "%s-%s" (include "drawgate.name" $) .component }}
  {{- if hasKey $parts .component }}{{ fail (printf "gateways: the environment %s is there twice" .environment) }}{{ end }}
  {{- /* A StatefulSet's pods have a label of 63 characters at most, which is its name and 11 more. */}}
  {{- if gt (len $name) 52 }}{{ fail (printf "%s is longer than 52 characters; shorten the release's name or the environment's" $name) }}{{ end }}
  {{- $isGateway := eq .roles "gateway" }}
  {{- $scheme := empty $part.tlsSecret | ternary "http" "https" }}
  {{- $port := get ($isGateway | ternary (dict "http" 8280 "https" 8243) (dict "http" 9763 "https" 9443)) $scheme }}
  {{- $part = merge $part (dict "name" $name "release" $.Release.Name "scheme" $scheme "port" $port) }}
  {{- $_ := set $part "address" (printf "%s://%s.%s.svc" $scheme $name $.Release.Namespace) }}

  {{- /* Probes and metrics have a port of their own, which no Service or Ingress leads to. */}}
  {{- $settings := dict "ops.http" "0.0.0.0:9090" "server.drain" (printf "%ds" (int $values.shutdown.drainSeconds)) }}
  {{- range list "gateway.http" "gateway.https" "control.http" "control.https" }}{{ $_ := set $settings . "off" }}{{ end }}
  {{- $_ := set $settings (printf "%s.%s" ($isGateway | ternary "gateway" "control") $scheme) (printf "0.0.0.0:%d" $port) }}
  {{- $secrets := dict }}
  {{- if $isGateway }}
    {{- /* A gateway never gets the cluster secret, which opens every environment. */}}
    {{- $usual := dict "name" $values.secrets.clusterSecret.name "key" (print "gateway-secret-" .environment) }}
    {{- $_ := set $secrets "cluster.secret" (.secret | default $usual) }}
    {{- $_ := set $settings "gateway.environment" .environment }}
    {{- with .url }}{{ $_ := set $settings "gateway.url" . }}{{ end }}
    {{- with $parts.control }}{{ $_ := set $settings "cluster.control" .address }}{{ end }}
    {{- with $parts.keys }}{{ $_ := set $settings "cluster.keys" .address }}{{ end }}
    {{- if ($values.secrets.countersUrl).name }}{{ $_ := set $secrets "counters.url" $values.secrets.countersUrl }}{{ end }}
  {{- else }}
    {{- $_ := set $settings "control.url" $values.control.url }}
    {{- with $values.keys.url }}{{ $_ := set $settings "keys.url" . }}{{ end }}
    {{- with $values.gateways }}
      {{- $_ := set $settings "gateway.url" (required "gateways[0].url is required: the public URL that the Store shows" (first .).url) }}
    {{- end }}
    {{- $_ := set $secrets "cluster.secret" $values.secrets.clusterSecret }}
    {{- $_ := set $secrets "database.url" $values.secrets.databaseUrl }}
    {{- $_ := set $secrets "database.master_key" $values.secrets.masterKey }}
  {{- end }}

  {{- $mounted := deepCopy ($part.files | default dict) }}
  {{- range $key, $secret := $secrets }}
    {{- $_ := set $mounted (print "secrets/" $key) $secret }}
    {{- $_ := set $settings (print $key "_file") (print "/etc/drawgate/secrets/" $key) }}
  {{- end }}
  {{- if and (not $isGateway) ($values.secrets.adminPassword).name }}
    {{- $_ := set $mounted "secrets/admin-password" $values.secrets.adminPassword }}
  {{- end }}
  {{- with $part.tlsSecret }}
    {{- $_ := set $mounted "secrets/tls.crt" (dict "name" . "key" "tls.crt") }}
    {{- $_ := set $mounted "secrets/tls.key" (dict "name" . "key" "tls.key") }}
    {{- $_ := set $settings "tls.certificate" "/etc/drawgate/secrets/tls.crt" }}
    {{- $_ := set $settings "tls.key" "/etc/drawgate/secrets/tls.key" }}
  {{- end }}

  {{- range $key, $value := $part.settings }}
    {{- $setting := trimSuffix "_file" $key }}
    {{- if has $setting (list "database.url" "database.master_key" "cluster.secret" "counters.url") }}
      {{- fail (printf "settings: %s comes from `secrets`" $setting) }}
    {{- else if has $setting (list "server.name" "server.drain" "ops.http" "gateway.http" "gateway.https" "control.http" "control.https" "keys.http" "keys.https") }}
      {{- fail (printf "settings: %s is the chart's to set, as the pods' names, ports and grace periods depend on it" $setting) }}
    {{- end }}
    {{- /* As text, a million would be 1e+06. */}}
    {{- $_ := set $settings $key (kindIs "string" $value | ternary $value (toJson $value)) }}
  {{- end }}
  {{- if and $isGateway (not (get $settings "cluster.control")) }}
    {{- fail "with control.enabled false, gateways need cluster.control in their settings" }}
  {{- end }}
  {{- $_ := set $part "settings" $settings }}
  {{- $_ := set $part "files" $mounted }}
  {{- $_ := set $parts .component $part }}
{{- end }}
{{- toYaml $parts }}
{{- end }}
