# UNTESTED: this image has never been built. From the repository's root:
#   docker build -f packaging/Dockerfile -t wicket .
FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-wasip2
WORKDIR /source
COPY . .
RUN cargo install --locked --path gateway --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/wicket wicket
COPY --from=build /usr/local/bin/wicket /usr/local/bin/wicket
USER 10001:10001
ENV HOME=/var/lib/wicket
VOLUME /var/lib/wicket
EXPOSE 8080
ENTRYPOINT ["wicket"]
CMD ["serve", "-c", "/etc/wicket/gateway.yaml", "--bind", "0.0.0.0"]
