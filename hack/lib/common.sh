# shellcheck shell=bash
# What every script starts with.

if [[ $OSTYPE != linux* ]]; then
  echo "${0##*/}: needs Linux; on another system, use a Linux virtual machine" >&2
  exit 1
fi

# shellcheck source=hack/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/../env.sh"

step() { printf '\n==> %s\n' "$*"; }

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

at_least() { printf '%s\n' "$2" "$1" | sort -CV; } # at_least VERSION MINIMUM

workspace_field() { # workspace_field KEY: a string from [workspace.package]
  sed -n "/^\[workspace.package\]/,/^\[/s/^$1 = \"\(.*\)\"/\1/p" "$ROOT/Cargo.toml"
}
