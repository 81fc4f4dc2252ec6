# Gateways alone, whose control is elsewhere, in a cluster that assigns user ids.
image: {repository: registry.example.com/drawgate}
control: {enabled: false}
defaults:
  podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
gateways:
  - environment: edge
    settings:
      cluster.control: https://manage.example.com
      cluster.snapshot: "false"
