{{- range include "drawgate.parts" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  labels: {{- include "drawgate.labels" . | nindent 4 }}
  {{- with .service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .service.type }}
  selector: {{- include "drawgate.selector" . | nindent 4 }}
  ports:
    - name: {{ .scheme }}
      port: {{ eq .scheme "https" | ternary 443 80 }}
      targetPort: {{ .scheme }}
{{- end }}
