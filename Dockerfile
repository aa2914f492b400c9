# The same image as hack/build makes: one static program and nothing else.
FROM rust:1.95-bookworm AS build
# libprotobuf-dev has the .proto files that those of etcd-client import.
RUN apt-get update && apt-get install --yes --no-install-recommends protobuf-compiler libprotobuf-dev
WORKDIR /src
COPY . .
# Naming the target keeps the static flag away from procedural macros, which cannot take it.
RUN export CARGO_BUILD_TARGET="$(uname -m)-unknown-linux-gnu" RUSTFLAGS="-C target-feature=+crt-static" \
    && cargo rustc --release --locked -p manager --bin manager -- -C link-arg=-Wl,-z,pack-relative-relocs \
    && cp "target/$CARGO_BUILD_TARGET/release/manager" /manager

FROM scratch
COPY --from=build /manager /manager
USER 65532:65532
ENTRYPOINT ["/manager"]
