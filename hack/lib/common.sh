# shellcheck shell=bash
# What every script starts with.

if [[ $OSTYPE != linux* ]]; then
  echo "${0##*/}: needs Linux; on another system, use a Linux virtual machine" >&2
  exit 1
fi

# shellcheck source=hack/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/../env.sh"
# shellcheck source=hack/lib/say.sh
source "$ROOT/hack/lib/say.sh"

at_least() { printf '%s\n' "$2" "$1" | sort -CV; } # at_least VERSION MINIMUM

workspace_field() { # workspace_field KEY: a string from [workspace.package]
  sed -n "/^\[workspace.package\]/,/^\[/s/^$1 = \"\(.*\)\"/\1/p" "$ROOT/Cargo.toml"
}

# The two architectures, by their names in images and by the kernel's.
architecture_of() { case $1 in x86_64) echo amd64 ;; aarch64) echo arm64 ;; *) die "unknown architecture $1" ;; esac; }
machine_of() { case $1 in amd64) echo x86_64 ;; arm64) echo aarch64 ;; *) die "'$1' is neither amd64 nor arm64" ;; esac; }

# Where the plugin builds, though the operator does not.
# shellcheck disable=SC2034
PLUGIN_TARGETS=(aarch64-apple-darwin x86_64-pc-windows-gnu)
