image:
  repository: ""  # Required: where you pushed the image of deploy/Dockerfile.
  tag: ""         # The default is the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names

# Keys of Secrets that exist already. Each is mounted as a file, and only where it is needed.
secrets:
  databaseUrl: {name: drawgate, key: database-url}      # control and keys
  masterKey: {name: drawgate, key: master-key}          # control and keys
  adminPassword: {name: drawgate, key: admin-password}  # control and keys; with no name, one pod logs a random one
  clusterSecret: {name: drawgate, key: cluster-secret}  # control and keys
  countersUrl: {name: "", key: counters-url}            # gateways; with no name, there is no Redis

# A pod that is told to stop serves on for pauseSeconds, while Services and load balancers drop it.
# Then calls under way have drainSeconds, which is `server.drain`.
shutdown:
  pauseSeconds: 5
  drainSeconds: 30

# For every pod. `control`, `keys` and each of `gateways` may have any of these too. Maps are merged, and lists replaced.
defaults:
  replicas: 2
  # Drawgate's settings, such as `log.level: debug`, over those that the chart makes. Quote "true", "false" and "off".
  settings: {}
  # Keys of Secrets, mounted in /etc/drawgate. With `smtp: {name: mail, key: url}`, set `smtp.url_file: /etc/drawgate/smtp`.
  files: {}
  # A Secret of type kubernetes.io/tls. With it the pods and their Service speak HTTPS in the place of HTTP.
  # Give control and keys one that gateways do not have: whoever holds its key can pass for them.
  tlsSecret: ""
  service:
    type: ClusterIP
    annotations: {}
  # For the host of `url`.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecret: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  podAnnotations: {}
  # Set null for the three ids where the cluster assigns them.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  nodeSelector: {}
  tolerations: []
  affinity: {}

control:
  # With false, the release has only gateways, and they need `cluster.control` in their settings.
  enabled: true
  url: ""  # Required: the console's public URL, and the issuer of tokens.

keys:
  # With true, key managers have a Deployment of their own. Otherwise they run in control's pods.
  separate: false
  url: ""  # Their public URL, if it is not control's.

# One for each environment. The first one's `url` is what the Store shows, and is required.
# Its secret, from `drawgate gateway-secret ENVIRONMENT`, is the key gateway-secret-ENVIRONMENT of the Secret that
# clusterSecret names, or else where `secret: {name, key}` says.
# With `storage: {size: 1Gi}`, and optionally a `className`, it is a StatefulSet whose pods keep their snapshots.
gateways:
  - environment: default
    url: ""
