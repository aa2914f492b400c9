# shellcheck shell=bash
# Runs the demo in a lab, with a quick build of the checkout and the lab's S3 server.

# The examples' version. Each further one takes a minute to build.
export ETCD_MINOR=${ETCD_MINOR-3.6}
[[ ${ETCD_MINOR:-3.6} == 3.6 ]] || die "the demo needs etcd 3.6: unset ETCD_MINOR, or leave it empty for all versions"
# shellcheck source=hack/lib/common.sh
source "$ROOT/hack/lib/common.sh"
source "$ROOT/hack/lib/operator.sh"

# shellcheck disable=SC2034 # hack/demo reads them
NAMESPACE=etcd-demo SNAPSHOT=docs/examples/snapshot.yaml RESTORE=docs/examples/restore.yaml

prepare() {
  local build manager=$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/demo/manager
  ((EUID == 0)) || die "a local Kubernetes needs root: run this under 'sudo -E env \"PATH=\$PATH\"', or give --context"
  "$ROOT/hack/tools" build
  step "Building the operator, and meanwhile starting Kubernetes"
  cargo build --quiet --manifest-path "$ROOT/Cargo.toml" --locked --profile demo -p manager &
  build=$!
  lab up || {
    kill "$build"
    exit 1
  }
  wait "$build"
  trap '(($? == 0)) || { operator_log; echo "The lab is still up. To stop it: hack/lab down"; }' EXIT
  install_build "$manager"

  step "Preparing an empty namespace, $NAMESPACE, and the bucket"
  kube delete namespace "$NAMESPACE" --ignore-not-found --timeout=3m
  restricted_namespace "$NAMESPACE"
  lab run mc mb --ignore-existing lab/backups
  # The operator never overwrites another snapshot's file, such as that of the last demo.
  lab run mc rm --recursive --force lab/backups/demo/
  demo_kube create secret generic s3-credentials \
    --from-literal AWS_ACCESS_KEY_ID=lab-access --from-literal AWS_SECRET_ACCESS_KEY=lab-secret
}

conclude() {
  ln -sf "$LAB_DIR/manager" "$LAB_DIR/kubectl-etcd"
  cat <<E

To use them (as root, from $ROOT):
  hack/lab run $LAB_DIR/kubectl-etcd -n $NAMESPACE status demo
  hack/lab run kubectl -n $NAMESPACE get etcdclusters,etcdmembers,etcdsnapshots
  hack/lab run kubectl -n $NAMESPACE scale etcdcluster/demo --replicas 5
To stop everything and delete its data:
  hack/lab down
E
}
