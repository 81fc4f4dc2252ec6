# A cluster on one machine: control and keys, two gateways, PostgreSQL and Valkey.
# Run ./make-secrets once, then: docker compose up --build --wait
name: drawgate

x-drawgate: &drawgate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # server.drain, and time to store statistics.
  stop_grace_period: 50s

# A gateway has neither the database's secrets nor its network, and its own secret opens only its environment.
x-gateway: &gateway
  <<: *drawgate
  command: [serve, --roles, gateway]
  secrets: [gateway-secret, counters-url]
  networks: [default, counters]
  depends_on: [control, valkey]

x-gateway-settings: &gateway-settings
  DRAWGATE_GATEWAY__HTTPS: "off"
  DRAWGATE_CONTROL__HTTPS: "off"
  DRAWGATE_CLUSTER__CONTROL: http://control:9763
  DRAWGATE_CLUSTER__SECRET_FILE: /run/secrets/gateway-secret
  DRAWGATE_COUNTERS__URL_FILE: /run/secrets/counters-url

services:
  control:
    <<: *drawgate
    command: [serve, --roles, "control,keys"]
    environment:
      DRAWGATE_SERVER__NAME: control
      DRAWGATE_CONTROL__HTTPS: "off"
      DRAWGATE_CONTROL__URL: ${CONTROL_URL:-http://localhost:9763}
      DRAWGATE_GATEWAY__URL: ${GATEWAY_URL:-http://localhost:8280}
      DRAWGATE_DATABASE__URL_FILE: /run/secrets/database-url
      DRAWGATE_DATABASE__MASTER_KEY_FILE: /run/secrets/master-key
      DRAWGATE_CLUSTER__SECRET_FILE: /run/secrets/cluster-secret
      DRAWGATE_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
    secrets: [database-url, master-key, cluster-secret, admin-password]
    volumes: ["control:/drawgate-data"]
    networks: [default, database]
    ports: ["127.0.0.1:9763:9763"]
    depends_on:
      postgres: {condition: service_healthy}

  gateway-1:
    <<: *gateway
    environment:
      <<: *gateway-settings
      DRAWGATE_SERVER__NAME: gateway-1
    volumes: ["gateway-1:/drawgate-data"]
    ports: ["127.0.0.1:8280:8280"]

  gateway-2:
    <<: *gateway
    environment:
      <<: *gateway-settings
      DRAWGATE_SERVER__NAME: gateway-2
    volumes: ["gateway-2:/drawgate-data"]
    ports: ["127.0.0.1:8281:8280"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: drawgate
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=drawgate]
      interval: 5s
      start_period: 60s

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, /run/secrets/valkey.conf, --appendonly, "yes"]
    secrets: [valkey.conf]
    volumes: ["valkey:/data"]
    networks: [counters]

networks:
  database: {internal: true}
  counters: {internal: true}

volumes:
  control:
  gateway-1:
  gateway-2:
  postgres:
  valkey:

secrets:
  admin-password: {file: secrets/admin-password}
  cluster-secret: {file: secrets/cluster-secret}
  counters-url: {file: secrets/counters-url}
  database-password: {file: secrets/database-password}
  database-url: {file: secrets/database-url}
  gateway-secret: {file: secrets/gateway-secret}
  master-key: {file: secrets/master-key}
  valkey.conf: {file: secrets/valkey.conf}
