# shellcheck shell=bash
# cert-manager, on demand: its CRDs, and its controllers as one process of the control host.

CERT_MANAGER=$CACHE/tools/cert-manager
CERT_MANAGER_CRDS=(crd/{certificates,certificaterequests,issuers,clusterissuers}.cert-manager.io)
CERT_MANAGER_LOG=$LAB_DIR/control/cert-manager.log

cert_manager_pid() { pgrep --ns "$(first_process control)" --nslist pid --exact cert-manager; }
cert_manager_stopped() { ! cert_manager_pid >/dev/null; }

# Held until the script ends.
lock_cert_manager() {
  local lock
  exec {lock}>"$LAB_DIR/control/cert-manager.lock"
  flock "$lock"
}

build_cert_manager() {
  "$ROOT/hack/tools" has cert-manager && return
  [[ ! /proc/self/ns/net -ef /run/netns/$LAB-control ]] ||
    die "cert-manager is not built, or out of date, and the lab reaches no registry: run 'hack/tools cert-manager' outside it"
  "$ROOT/hack/tools" cert-manager
}

# In the control host's PID namespace, so that it ends with that host.
spawn_cert_manager() (
  close_inherited_files
  # shellcheck disable=SC2016 # the inner shell expands these
  env -i PATH="$PATH" KUBECONFIG="$KUBECONFIG" \
    nsenter --target "$(first_process control)" --pid --mount --net --uts --ipc \
    setsid --fork sh -c '"$0"; echo "cert-manager exited with $?"' "$CERT_MANAGER/cert-manager" \
    &>"$CERT_MANAGER_LOG" </dev/null
)

start_cert_manager() {
  build_cert_manager
  lock_cert_manager
  inside kubectl apply --server-side --filename "$CERT_MANAGER/crds" --filename - >/dev/null \
    <<<'{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "cert-manager"}}'
  await inside kubectl wait --for=condition=Established --timeout=5s "${CERT_MANAGER_CRDS[@]}"
  if cert_manager_stopped; then spawn_cert_manager; fi
  await grep -E 'cert-manager (is ready|exited with)' "$CERT_MANAGER_LOG"
  ! cert_manager_stopped || die "cert-manager stopped while starting: $(tail -n 5 "$CERT_MANAGER_LOG")"
}

stop_cert_manager() {
  local pid
  lock_cert_manager
  if pid=$(cert_manager_pid); then kill -KILL "$pid"; fi
  await cert_manager_stopped
  inside kubectl delete --ignore-not-found --timeout="${LAB_TIMEOUT}s" "${CERT_MANAGER_CRDS[@]}" >/dev/null
}
