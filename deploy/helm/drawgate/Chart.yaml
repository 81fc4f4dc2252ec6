apiVersion: v2
name: drawgate
description: Drawgate's control, key managers and gateways, on a database and a Redis of your own
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
