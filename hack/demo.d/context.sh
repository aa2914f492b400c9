# shellcheck shell=bash
# Runs the demo on the user's own cluster, with the snapshot on a volume. It needs only kubectl and
# helm, and also works in the bash of macOS.

# shellcheck disable=SC2034 # hack/demo reads them
NAMESPACE=etcd-demo-$RANDOM SNAPSHOT=hack/demo.d/snapshot.yaml RESTORE=hack/demo.d/restore.yaml
CHART=$ROOT/charts/etcd-operator
made_crds=''

kube() { kubectl --context "$CONTEXT" "$@"; }

prepare() {
  local crds classes
  have kubectl || die "needs kubectl on PATH"
  crds=$(kube get --filename "$CHART/files" --ignore-not-found --output name) ||
    die "cannot use the context '$CONTEXT'; see 'kubectl config get-contexts'"
  classes=$(kube get storageclasses)
  [[ $classes == *"(default)"* ]] || die "the context '$CONTEXT' has no default StorageClass; mark one as the default"
  if [[ $crds ]]; then
    [[ $(kube get deployments --all-namespaces --selector app.kubernetes.io/name=etcd-operator --output name) ]] ||
      die "the context '$CONTEXT' has the CRDs but not this operator; install it first, as docs/install.md says"
    echo "The CRDs are installed already, so the demo uses the operator that is there."
    [[ ! $IMAGE ]] || echo "--image is not used."
  else
    have helm || die "needs helm on PATH, to install the operator"
    [[ ${IMAGE:-a:b} =~ ^[A-Za-z0-9._:/-]+:[A-Za-z0-9._-]+$ ]] ||
      die "--image takes a repository and a tag, such as registry.example.com/etcd-operator:0.1.0"
  fi

  step "Creating the namespace $NAMESPACE"
  # Not `apply`, which would take over a namespace that exists.
  kube create namespace "$NAMESPACE"
  trap remove_all EXIT
  [[ $crds ]] || install_operator
}

install_operator() {
  local settings="watchNamespaces={$NAMESPACE}"
  [[ ! $IMAGE ]] || settings+=",image.repository=${IMAGE%:*},image.tag=${IMAGE##*:}"
  step "Installing the CRDs, and an operator for that namespace alone"
  made_crds=$(kube create --filename "$CHART/files" --output name)
  kube wait --for=condition=Established --filename "$CHART/files"
  helm --kube-context "$CONTEXT" install etcd-operator "$CHART" --namespace "$NAMESPACE" \
    --set crds.install=false --set-string "$settings" --wait --timeout 2m || {
    demo_kube events --types Warning
    die "the operator did not start. Give --image an image that the nodes can pull; see docs/install.md"
  }
}

conclude() { :; }

remove_all() {
  step "Removing what the demo made"
  # First, while there is an operator to release the members' finalizers.
  demo_kube delete etcdclusters.etcd-operator.cozystack.io --all --cascade=foreground --timeout=3m || true
  kube delete namespace "$NAMESPACE" --timeout=5m
  # Deleting a CRD deletes its objects, and someone else may have made one meanwhile.
  local crd others=''
  for crd in $made_crds; do others+=$(kube get "${crd#*/}" --all-namespaces --output name); done
  if [[ $others ]]; then
    echo "The CRDs stay, since they now have other objects."
  else
    for crd in $made_crds; do kube delete "$crd"; done
  fi
}
