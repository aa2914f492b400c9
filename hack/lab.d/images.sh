# shellcheck shell=bash
# There is no registry. An archive waits in each node's inbox until that node can import it.

PAUSE_IMAGE=lab.invalid/pause:1

load() { # load ARCHIVE
  local copy n
  tar --list --file "$1" manifest.json &>/dev/null || tar --list --file "$1" index.json &>/dev/null ||
    die "$1 is not an image archive"
  # Named by time, so that the last archive loaded under a tag wins. It is kept for nodes to come.
  copy=$LAB_DIR/images/$(date +%s%N).tar
  cp "$1" "$copy"
  for n in $(nodes); do ln "$copy" "$LAB_DIR/node$n/inbox/"; done
  for n in $(nodes); do
    running "node$n" || continue
    await_host "node$n" test -e "$LAB_DIR/node$n/booted"
    import_inbox "node$n" nsenter --target "$(<"$PIDS/node$n")" --mount ||
      die "node $n could not import $1"
  done
}

import_inbox() ( # import_inbox NODE [PREFIX...]: PREFIX leads into the node's mount namespace
  local inbox=$LAB_DIR/$1/inbox archive failed=0
  shift
  exec {lock}<"$inbox"
  flock "$lock"
  for archive in "$inbox"/*.tar; do
    [[ -e $archive ]] || continue
    "$@" ctr --namespace k8s.io images import "$archive" >/dev/null || failed=1
    rm "$archive" # a bad one too, or it would fail every later load
  done
  exit "$failed"
)

image() { # image REF SRC:DEST...: also packs the libraries that the programs load
  local ref=$1 archive=$LAB_DIR/image.$$ pair library
  shift
  local files=("$@")
  for pair in "$@"; do
    for library in $(ldd "${pair%:*}" 2>/dev/null | grep -o '/[^ ]*'); do files+=("$library:$library"); done
  done
  "$ROOT/hack/image" "$archive" "$ref" "${files[@]}"
  load "$archive"
  rm "$archive"
}

load_stock_images() {
  local version from to=/usr/local/bin
  ENTRYPOINT='["/bin/sleep", "2147483647"]' image "$PAUSE_IMAGE" "$CACHE/tools/bin/busybox:/bin/sleep"
  for version in $ETCD_VERSIONS; do
    from=$ETCD_BINARIES/${version%.*}
    IMAGE_ENV="[${LAB_GO_THREADS:+\"GOMAXPROCS=$LAB_GO_THREADS\"}]" CMD="[\"$to/etcd\"]" image "quay.io/coreos/etcd:v$version" \
      "$from/etcd:$to/etcd" "$from/etcdctl:$to/etcdctl" "$from/etcdutl:$to/etcdutl"
  done
}
