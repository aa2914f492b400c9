# shellcheck shell=bash
# Where tools and build output live. Source this to run cargo, kubectl or helm as the scripts do.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CACHE=${ETCD_OPERATOR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/etcd-operator}
export ROOT CACHE
export PATH=$CACHE/tools/bin:$PATH
# One folder per minor version (3.5, 3.6, 3.7), each with etcd, etcdctl and etcdutl.
export ETCD_BINARIES=$CACHE/etcd
export AWS_EC2_METADATA_DISABLED=true

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/target}
# `manager` runs inside the etcd image, which has no libc. Naming the target keeps the static
# flag away from procedural macros, which cannot take it.
CARGO_BUILD_TARGET=$(uname -m)-unknown-linux-gnu
export CARGO_BUILD_TARGET RUSTFLAGS="-C target-feature=+crt-static"
