# Key managers apart, two environments, Redis, TLS between the pods, and Ingresses.
image: {repository: registry.example.com/drawgate, tag: "1", pullSecrets: [registry]}
secrets:
  countersUrl: {name: redis, key: url}
shutdown: {pauseSeconds: 10, drainSeconds: 120}
defaults:
  ingress: {enabled: true, className: public, tlsSecret: public-tls, annotations: {example.com/backend: https}}
  settings:
    gateway.trusted_proxies: 10.0.0.0/8
    cluster.ca: /etc/drawgate/ca.pem
  files:
    ca.pem: {name: internal-ca, key: ca.crt}
  podAnnotations: {prometheus.io/port: "9090"}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: edge, operator: Exists}]
control:
  url: https://manage.example.com
  tlsSecret: control-tls
  settings:
    smtp.url_file: /etc/drawgate/smtp
    smtp.from: APIs <apis@example.com>
  files:
    smtp: {name: mail, key: url}
keys:
  separate: true
  url: https://login.example.com
  replicas: 3
  tlsSecret: keys-tls
gateways:
  - environment: default
    url: https://api.example.com
    tlsSecret: api-tls
    service: {type: LoadBalancer, annotations: {example.com/scheme: public}}
    ingress: {enabled: false}
    storage: {size: 1Gi, className: fast}
    resources: {limits: {cpu: 2, memory: 2Gi}}
    settings: {gateway.max_limit_keys: 2000000, counters.unreachable: refuse}
  - environment: staging
    url: https://staging.example.com:8443
    secret: {name: staging, key: gateway-secret}
    replicas: 1
