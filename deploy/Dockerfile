# The Drawgate image. From the repository's root: docker build -f deploy/Dockerfile -t drawgate .

FROM node:22-trixie-slim AS console
WORKDIR /web
COPY crates/console/web/package.json crates/console/web/package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY crates/console/web ./
RUN npm run build -- --outDir /console --emptyOutDir

# The same Debian release as below, as the binary links to its C library.
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY --from=console /console /console
RUN DRAWGATE_CONSOLE_PREBUILT=/console cargo build --release --locked -p drawgate

FROM debian:trixie-slim
# A pinned version would leave Debian's archive with the next update of the authorities.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 drawgate \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /drawgate-data --shell /usr/sbin/nologin drawgate \
    && install -d -o 10001 -g 10001 -m 0700 /drawgate-data
COPY --from=build /source/target/release/drawgate /usr/local/bin/drawgate
COPY LICENSE /usr/share/doc/drawgate/LICENSE

# control.url has no default here: it is the issuer of tokens, and a wrong guess would go unnoticed.
ENV DRAWGATE_GATEWAY__HTTP=0.0.0.0:8280 \
    DRAWGATE_GATEWAY__HTTPS=0.0.0.0:8243 \
    DRAWGATE_CONTROL__HTTP=0.0.0.0:9763 \
    DRAWGATE_CONTROL__HTTPS=0.0.0.0:9443 \
    DRAWGATE_URL=http://127.0.0.1:9763

USER 10001:10001
# From here the volume is the default data directory, so no command needs --data.
WORKDIR /
VOLUME /drawgate-data
EXPOSE 8280 8243 9763 9443
HEALTHCHECK --interval=10s --timeout=12s --start-period=60s CMD ["drawgate", "health"]
ENTRYPOINT ["drawgate"]
CMD ["serve"]
