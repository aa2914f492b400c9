# shellcheck shell=bash
# The packages of hack/release that are neither image nor chart. JSON is YAML too.

pack() { tar --create --gzip --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=go=rX "$@"; }

pack_plugin() { # pack_plugin OS-ARCHITECTURE BINARY ARCHIVE
  mkdir "$1"
  cp "$ROOT/LICENSE" "$1"
  if [[ $1 == windows-* ]]; then
    install "$2" "$1/kubectl-etcd.exe"
  else
    install "$2" "$1/kubectl-etcd"
    # kubectl asks a program of this name for completions. krew refuses an archive with a link.
    printf '#!/bin/sh\nexec kubectl-etcd __complete "$@"\n' | install /dev/stdin "$1/kubectl_complete-etcd"
  fi
  (cd "$1" && pack --file - -- *) >"$3"
}

krew_manifest() { # krew_manifest URL ARCHIVE...
  sha256sum "${@:2}" | jq --raw-input --null-input --arg url "${1%/}" --arg version "$OPERATOR_IMAGE_TAG" '{
    apiVersion: "krew.googlecontainertools.github.com/v1alpha2", kind: "Plugin", metadata: {name: "etcd"},
    spec: {
      version: "v\($version)", shortDescription: "Inspect, back up and restore EtcdClusters",
      platforms: [inputs | capture("^(?<sum>\\w+) .*/(?<file>.*-(?<os>\\w+)-(?<arch>\\w+)\\.tar\\.gz)$") | {
        selector: {matchLabels: {os, arch}}, uri: "\($url)/\(.file)", sha256: .sum,
        bin: (if .os == "windows" then "kubectl-etcd.exe" else "kubectl-etcd" end)}]}}'
}

# CycloneDX, of the crates that the checkout links into manager.
bill_of_materials() { # bill_of_materials ARCHITECTURE
  cargo tree --manifest-path "$ROOT/Cargo.toml" --locked -p manager --target "$(machine_of "$1")-unknown-linux-gnu" \
    --edges normal,no-proc-macro --prefix none --format '{p} |{l}|' |
    jq --raw-input --null-input --arg version "$OPERATOR_IMAGE_TAG" '{
      bomFormat: "CycloneDX", specVersion: "1.5", version: 1,
      metadata: {component: {type: "application", name: "etcd-operator", version: $version}},
      components: [inputs | capture("^(?<name>\\S+) v(?<version>\\S+) \\|(?<license>.*)\\|") | {
        type: "library", name, version, purl: "pkg:cargo/\(.name)@\(.version | @uri)",
        licenses: [{expression: (.license | gsub(" */ *"; " OR "))}]}] | unique}'
}

olm_bundle() { # olm_bundle FOLDER ARCHITECTURE...: from the chart's manifests on standard input
  local folder=$1 objects examples name key annotations=(
    mediatype.v1=registry+v1 manifests.v1=manifests/ metadata.v1=metadata/
    package.v1=etcd-operator channels.v1=alpha channel.default.v1=alpha
  )
  mkdir -p "$folder"/{manifests,metadata}
  objects=$(as_json -)
  examples=$(as_json "$ROOT/docs/examples/cluster.yaml")
  for name in $(jq --raw-output 'select(.kind == "CustomResourceDefinition").metadata.name' <<<"$objects"); do
    jq --arg name "$name" 'select(.metadata.name == $name)' <<<"$objects" >"$folder/manifests/$name.yaml"
  done
  jq --slurp --from-file "$ROOT/hack/lib/olm.jq" --arg version "$OPERATOR_IMAGE_TAG" --argjson example "$examples" \
    --arg architectures "${*:2}" <<<"$objects" >"$folder/manifests/etcd-operator.clusterserviceversion.yaml"
  echo annotations: >"$folder/metadata/annotations.yaml"
  printf 'FROM scratch\nCOPY manifests /manifests/\nCOPY metadata /metadata/\n' >"$folder/Dockerfile"
  for key in "${annotations[@]/#/operators.operatorframework.io.bundle.}"; do
    echo "  ${key/=/: }" >>"$folder/metadata/annotations.yaml"
    echo "LABEL $key" >>"$folder/Dockerfile"
  done
}

as_json() { KUBECONFIG=/dev/null kubectl patch --local --type merge --patch '{}' --output json --filename "$1"; }
