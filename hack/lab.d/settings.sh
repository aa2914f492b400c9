# shellcheck shell=bash disable=SC2034 # the other files of the lab use these
# Names and addresses that all parts of a lab agree on.

# shellcheck source=hack/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"

# Prefixes all that is machine-wide (namespaces, cgroups), so that labs stay out of each other's way.
LAB=etcd-lab-$(sha256sum <<<"$LAB_DIR" | head -c 8)
# Apart from LAB_DIR, so that a reboot forgets them and deleting that folder does not.
PIDS=/run/$LAB
LAB_TIMEOUT=${LAB_TIMEOUT:-180}
LAB_DNS_CACHE=${LAB_DNS_CACHE:-0}
# Dozens of Go programs share the cores here. With one thread each, none spins in search of work.
LAB_GO_THREADS=${LAB_GO_THREADS:-}
# The caller's domain counts only for a new lab: an existing one keeps its own.
WANTED_DOMAIN=${LAB_DOMAIN:-}
DEFAULT_DOMAIN=cluster.local
LAB_DOMAIN=$(cat "$LAB_DIR/domain" 2>/dev/null || echo "$DEFAULT_DOMAIN")
export LAB_DOMAIN

CONTROL=10.77.0.1
PODS=10.78.0.0/16
SERVICES=10.79.0.0/16
API_SERVICE=10.79.0.1
node_address() { echo "10.77.0.1$1"; }
node_pods() { echo "10.78.$1.0/24"; }

S3_ACCESS_KEY=lab-access
S3_SECRET_KEY=lab-secret
export KUBECONFIG=$LAB_DIR/kubeconfig KUBECACHEDIR=$LAB_DIR/kubectl
export MC_HOST_lab=http://$S3_ACCESS_KEY:$S3_SECRET_KEY@$CONTROL:9000 MC_CONFIG_DIR=$LAB_DIR/mc

nodes() { (cd "$LAB_DIR" && printf '%s\n' node? | tr -d '[:alpha:]'); }

await() { # await CMD...
  local end=$((SECONDS + LAB_TIMEOUT))
  until "$@" &>/dev/null; do
    ((SECONDS < end)) || die "timed out on: $* (logs are in $LAB_DIR)"
    sleep 0.3
  done
}
