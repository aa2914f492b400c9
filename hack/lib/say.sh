# shellcheck shell=bash
# Messages. This file also works in the bash of macOS.

step() { printf '\n==> %s\n' "$*"; }

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }
