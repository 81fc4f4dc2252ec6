kind: Environment
name: default
---
kind: Plan
name: Unlimited
limits: []
---
kind: Plan
name: Gold
limits:
- requests: 5000
  per: 1m
---
kind: Plan
name: Silver
limits:
- requests: 2000
  per: 1m
---
kind: Plan
name: Bronze
limits:
- requests: 1000
  per: 1m
---
kind: Plan
name: Trial
limits:
- requests: 1000
  per: 1d
burst:
  requests: 100
  per: 1s
---
kind: Scope
name: audit
roles:
- auditor
---
kind: User
name: admin
roles:
- admin
---
kind: User
name: ada
full_name: Ada Example
email: ada@example.com
roles:
- auditor
- subscriber
---
kind: User
name: gone
locked: true
roles: []
---
kind: Team
name: default
members: []
---
kind: Issuer
name: outside
issuer: http://127.0.0.1:1
audiences:
- echo
---
kind: Sequence
name: teapot
team: default
parameters:
  status: 400
policies:
- respond:
    status: ${args.status}
  when: request.headers['x-tea'] != null
---
kind: Api
name: echo
version: "1"
team: default
context: /echo
state: published
tags:
- samples
backend:
  url: http://127.0.0.1:1
  timeout: 30s
environments:
  default: {}
auth:
- oauth2
- api-key
issuers:
- drawgate
- outside
plans:
- Trial
limits:
- name: fair-use
  requests: 1
  per: 1d
  soft: true
policies:
  request:
  - sequence:
      name: teapot
      with:
        status: 418
operations:
- method: GET
  path: /
  scopes:
  - audit
---
kind: Application
name: shop
owner: ada
grants:
- client_credentials
- password
- refresh_token
external_clients:
- issuer: outside
  client_id: shop-service
subscriptions:
- api: echo
  version: "1"
  plan: Trial
---
kind: Application
name: scraper
owner: admin
grants:
- client_credentials
subscriptions:
- api: echo
  version: "1"
  plan: Trial
---
kind: DenyRule
name: no-scraping
application: admin/scraper
