# shellcheck shell=bash
# Builds the last release from git history, for the scenario that upgrades from it.

LAST_RELEASE=90bf817

# Leaves its chart and its static binary in the cache, and loads its image into the lab.
load_last_release() {
  local folder=$CACHE/releases/$LAST_RELEASE
  if [[ ! -x $folder/manager-binary ]]; then
    step "Building release $LAST_RELEASE"
    rm -rf "$folder" && mkdir -p "$folder"
    git -C "$ROOT" archive "$LAST_RELEASE" | tar -x -C "$folder" ||
      die "commit $LAST_RELEASE is not in this checkout; run: git fetch --unshallow"
    # A target folder of its own, or cargo could take today's crates for that release's.
    (cd "$folder" && CARGO_TARGET_DIR=$folder/target cargo build --locked -p manager \
      --config 'profile.dev.debug=false')
    strip -o "$folder/manager-binary" "$folder/target/$CARGO_BUILD_TARGET/debug/manager"
    rm -rf "$folder/target"
  fi
  OPERATOR_IMAGE_TAG=$LAST_RELEASE pack_operator "$folder/manager-binary" "$LAB_DIR/release.tar"
  lab load "$LAB_DIR/release.tar"
  export LAST_RELEASE LAST_RELEASE_CHART=$folder/charts/etcd-operator
}
