# shellcheck shell=bash
# A private lab for the targets of the e2e package, for hack/test and hack/bench.

# Never the caller's lab, which may hold a demo.
LAB_DIR=$(realpath -m "${TEST_LAB_DIR:-$CACHE/labs/test}")
# Not cluster.local, so that code which assumes that domain fails.
export LAB_DOMAIN=${LAB_DOMAIN:-corp.test}

# Always the whole workspace: selecting a package would change its dependencies' features and
# rebuild them.
cargo_test() { cargo test --workspace --locked "$@"; }

start_lab() {
  local lock
  step "Starting the lab"
  mkdir -p "${LAB_DIR%/*}"
  exec {lock}>"$LAB_DIR.lock"
  flock --nonblock "$lock" || die "another run is using $LAB_DIR: wait for it, or set TEST_LAB_DIR"
  # A lab that was not kept on purpose is what a killed run left.
  [[ -e $LAB_DIR/.kept ]] || lab down
  rm -f "$LAB_DIR/.kept"
  trap leave_lab EXIT
  lab up
}

leave_lab() {
  (($? == 0)) || operator_log
  if [[ ${KEEP_LAB:-} == 1 && -d $LAB_DIR ]]; then
    touch "$LAB_DIR/.kept"
    echo "The lab is kept. To use it: LAB_DIR=$LAB_DIR hack/lab run kubectl get pods -A"
  else
    lab down
  fi
}
