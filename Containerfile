# `mother up` in a container. docs/running-mother.md says how to run it.
ARG BASE=docker.io/library/node:24-bookworm-slim

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv
WORKDIR /source
COPY . .
RUN node scripts/install.mjs && npm pack --pack-destination /tmp \
  && npm install --global --prefix /opt/mother --ignore-scripts --no-audit --no-fund /tmp/mother-*.tgz

FROM $BASE
COPY --from=build /opt/mother /opt/mother
RUN useradd --uid 4507 --user-group --home-dir /var/lib/mother mother && install -d -m 0700 -o mother -g mother /var/lib/mother
ENV PATH=/opt/mother/bin:$PATH HOME=/var/lib/mother
USER 4507:4507
WORKDIR /var/lib/mother
VOLUME /var/lib/mother
EXPOSE 4507 4508
# A request with no key is refused with 401 only once the API is serving.
HEALTHCHECK --start-period=30s CMD ["node", "-e", "https.get('https://127.0.0.1:4507/v1/me', { rejectUnauthorized: false }, (answer) => process.exit(answer.statusCode === 401 ? 0 : 1))"]
ENTRYPOINT ["mother", "up", "--listen", "0.0.0.0", "--port", "4507"]
