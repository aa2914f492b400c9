# shellcheck shell=bash
# Packs the operator and installs it in the lab, for hack/build, release, demo, test and bench.

OPERATOR_NAMESPACE=etcd-system
RELEASE_ARCHIVE=$ROOT/target/dist/etcd-operator.tar
export OPERATOR_IMAGE_REPOSITORY=etcd-operator
OPERATOR_IMAGE_TAG=$(workspace_field version)
export OPERATOR_IMAGE_TAG

lab() { "$ROOT/hack/lab" "$@"; }
kube() { lab run kubectl "$@"; }

architecture_in() { # architecture_in BINARY
  case $(LC_ALL=C readelf --file-header "$1") in
    *X86-64*) echo amd64 ;;
    *AArch64*) echo arm64 ;;
    *) die "$1 is not a Linux program for amd64 or arm64" ;;
  esac
}

# Keep this in step with the Dockerfile.
pack_operator() { # pack_operator BINARY ARCHIVE
  [[ $(readelf --program-headers "$1") != *INTERP* ]] || die "$1 is not static, and the image has no libraries"
  IMAGE_ARCHITECTURE=$(architecture_in "$1") ENTRYPOINT='["/manager"]' CMD='' IMAGE_USER=65532:65532 \
    "$ROOT/hack/image" "$2" "$OPERATOR_IMAGE_REPOSITORY:$OPERATOR_IMAGE_TAG" "$1:/manager"
}

namespace_manifest() {
  cat <<E
apiVersion: v1
kind: Namespace
metadata:
  name: $1
  labels:
    pod-security.kubernetes.io/enforce: restricted
E
}

restricted_namespace() { namespace_manifest "$1" | kube apply --filename -; }

operator_log() {
  step "The operator's Pods, and its last log lines"
  kube --namespace "$OPERATOR_NAMESPACE" get pods --output wide --request-timeout=20s || return 0
  kube --namespace "$OPERATOR_NAMESPACE" logs "$(operator_deployment)" --all-pods --tail 100 || true
}

operator_deployment() { kube --namespace "$OPERATOR_NAMESPACE" get deployments --output name; }

install_build() { # install_build BINARY
  strip -o "$LAB_DIR/manager" "$1"
  # A new build gets a new tag, so that Helm rolls it out in a kept lab.
  OPERATOR_IMAGE_TAG=debug-$(sha256sum "$LAB_DIR/manager" | head -c 12)
  pack_operator "$LAB_DIR/manager" "$LAB_DIR/manager.tar"
  # The chart's request suits an optimized build. With it, this one starves among the tests' members.
  install_operator "$LAB_DIR/manager.tar" --set resources.requests.cpu=300m
}

install_operator() { # install_operator ARCHIVE [HELM_FLAG...]
  local previous
  step "Installing the operator with Helm"
  lab load "$1"
  restricted_namespace "$OPERATOR_NAMESPACE"
  previous=$(operator_deployment)
  lab run helm upgrade --install etcd-operator "$ROOT/charts/etcd-operator" --namespace "$OPERATOR_NAMESPACE" \
    --set "image.repository=$OPERATOR_IMAGE_REPOSITORY" --set-string "image.tag=$OPERATOR_IMAGE_TAG" \
    --wait --timeout 3m --hide-notes "${@:2}" || {
    kube --namespace "$OPERATOR_NAMESPACE" events
    die "the operator did not start"
  }
  # A release image keeps its tag when it is rebuilt, so Helm sees no change.
  if [[ $previous && $1 == "$RELEASE_ARCHIVE" ]]; then
    kube --namespace "$OPERATOR_NAMESPACE" rollout restart "$previous"
    kube --namespace "$OPERATOR_NAMESPACE" rollout status "$previous" --timeout 3m
  fi
}
