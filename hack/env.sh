# shellcheck shell=bash
# Where tools and build output live. Source this to run cargo, kubectl or helm as the scripts do.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CACHE=$(realpath -m "${ETCD_OPERATOR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/etcd-operator}")
export ROOT CACHE
[[ $PATH == "$CACHE/tools/bin:"* ]] || export PATH=$CACHE/tools/bin:$PATH
# One folder per minor version (3.5, 3.6, 3.7), each with etcd, etcdctl and etcdutl.
export ETCD_BINARIES=$CACHE/etcd
# The full versions, oldest first. ETCD_MINOR narrows them to one.
ETCD_VERSIONS=$(sed -n 's|.*go.etcd.io/etcd/server/v3 v\([^ ]*\).*|\1|p' "$ROOT"/hack/etcd/*/go.mod |
  sort -V | sed -n "/^${ETCD_MINOR:-}/p" | xargs)
# The state of the lab that hack/lab acts on.
LAB_DIR=$(realpath -m "${LAB_DIR:-$CACHE/labs/default}")
export ETCD_VERSIONS LAB_DIR
export AWS_EC2_METADATA_DISABLED=true

# A test that runs a script hands these down, and ring would be built again because they differ.
unset "${!CARGO_PKG_@}" "${!CARGO_MANIFEST_@}"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$CACHE/target}
# `manager` runs inside the etcd image, which has no libc. Naming the target keeps the static
# flag away from procedural macros, which cannot take it.
CARGO_BUILD_TARGET=$(uname -m)-unknown-linux-gnu
export CARGO_BUILD_TARGET RUSTFLAGS="-C target-feature=+crt-static"
