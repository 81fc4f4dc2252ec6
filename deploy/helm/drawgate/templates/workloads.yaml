{{- range include "drawgate.parts" . | fromYaml }}
---
apiVersion: apps/v1
kind: {{ empty .storage | ternary "Deployment" "StatefulSet" }}
metadata:
  name: {{ .name }}
  labels: {{- include "drawgate.labels" . | nindent 4 }}
spec:
  replicas: {{ int .replicas }}
  selector:
    matchLabels: {{- include "drawgate.selector" . | nindent 6 }}
  {{- if .storage }}
  serviceName: {{ .name }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .storage.size }}
  {{- else }}
  strategy:
    # No pod goes before its successor is ready, which a new gateway is not until it has reached control.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  {{- end }}
  template:
    metadata:
      labels: {{- include "drawgate.labels" . | nindent 8 }}
      {{- with .podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # The variables of a Service could be taken for settings.
      enableServiceLinks: false
      # The pause, the drain, and time to store statistics.
      terminationGracePeriodSeconds: {{ add $.Values.shutdown.pauseSeconds $.Values.shutdown.drainSeconds 20 }}
      securityContext: {{- toYaml .podSecurityContext | nindent 8 }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick . "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "drawgate.selector" . | nindent 14 }}
      containers:
        - name: drawgate
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, --roles, {{ quote .roles }}]
          env:
            - name: DRAWGATE_SERVER__NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- if hasKey .files "secrets/admin-password" }}
            - name: DRAWGATE_ADMIN_PASSWORD_FILE
              value: /etc/drawgate/secrets/admin-password
            {{- end }}
            {{- range $key, $value := .settings }}
            - name: DRAWGATE_{{ $key | replace "." "__" | upper }}
              value: {{ quote $value }}
            {{- end }}
          ports:
            - {name: {{ .scheme }}, containerPort: {{ .port }}}
            - {name: ops, containerPort: 9090}
          # Nothing answers during a migration, which gets ten minutes.
          startupProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 3
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ int $.Values.shutdown.pauseSeconds | quote }}]
          resources: {{- toYaml (.resources | default dict) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /drawgate-data}
            # With no subPath, so that a changed Secret reaches the running process.
            - {name: files, mountPath: /etc/drawgate, readOnly: true}
      volumes:
        {{- if not .storage }}
        - name: data
          emptyDir: {}
        {{- end }}
        - name: files
          projected:
            sources:
              {{- range $path, $secret := .files }}
              - secret:
                  name: {{ quote $secret.name }}
                  items: [{key: {{ quote $secret.key }}, path: {{ quote $path }}}]
              {{- end }}
{{- end }}
