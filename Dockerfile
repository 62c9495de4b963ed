# docker build -t ilion .
# docker run -p 127.0.0.1:9160:9160 -v ilion:/var/lib/ilion ilion
#
# The server accepts any login until it is given a password file, so publish the port with care.

FROM rust:1.100-slim-trixie AS build
WORKDIR /build
COPY . .
RUN cargo build --profile dist --locked

FROM debian:trixie-slim
RUN useradd --uid 10001 --no-create-home ilion && install -d -o ilion -g ilion -m 700 /var/lib/ilion
COPY --from=build /build/target/dist/ilion /usr/local/bin/
USER 10001
WORKDIR /var/lib/ilion
VOLUME /var/lib/ilion
EXPOSE 9160 9042
ENTRYPOINT ["ilion"]
CMD ["serve", "--listen", "0.0.0.0", "--data-dir", "/var/lib/ilion"]
