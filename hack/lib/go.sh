# shellcheck shell=bash
# Finds Go and runs it on the judge, for hack/tools, hack/lint and hack/test.

export JUDGE_BINARY=$CACHE/tools/judge/judge
JUDGE_GO_VERSION=$(sed -n 's/^go //p' "$ROOT/hack/judge/go.mod")

go_at_least() { have go && at_least "$(go env GOVERSION | sed 's/^go//')" "$1"; }

# Takes the machine's Go if that is new enough, and otherwise the one that hack/tools installs.
find_go() { # find_go MINIMUM
  export GOTOOLCHAIN=local
  go_at_least "$1" && return
  unset GOROOT
  PATH=$CACHE/tools/go/bin:$PATH
  go_at_least "$1"
}

# The same settings for every command, so that they share one build cache.
judge_go() { # judge_go COMMAND ARGS...
  find_go "$JUDGE_GO_VERSION" || die "needs Go $JUDGE_GO_VERSION or newer: run hack/tools"
  CGO_ENABLED=0 go -C "$ROOT/hack/judge" "$1" -trimpath "${@:2}"
}
