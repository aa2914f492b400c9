# shellcheck shell=bash
# A host (control, node1, node2...) is one process tree in its own PID and mount namespaces:
# killing its first process ends every child and drops every mount.

# The prefix that runs a command in the control host's network, with the lab's DNS.
# shellcheck disable=SC2016 # the inner shell expands these
INSIDE=(nsenter "--net=/run/netns/$LAB-control" unshare --mount
  sh -c 'mount --bind "$LAB_DIR/resolv.conf" /etc/resolv.conf && exec "$@"' lab
  env -u http_proxy -u https_proxy -u all_proxy -u HTTP_PROXY -u HTTPS_PROXY -u ALL_PROXY)

inside() { "${INSIDE[@]}" "$@"; }

hosts() { find /run/netns -name "$LAB-*" 2>/dev/null | sed "s/.*$LAB-//"; }

# The command line tells our process from a later one with the same ID.
running() { [[ -e $PIDS/$1 ]] && grep -qsaF "/run/netns/$LAB-$1" "/proc/$(<"$PIDS/$1")/cmdline"; }

first_process() { pgrep --parent "$(<"$PIDS/$1")"; }

# A process that outlives its caller must not keep the caller's locks and pipes open.
close_inherited_files() {
  local fd
  for fd in "/proc/$BASHPID/fd"/*; do
    fd=${fd##*/}
    ((fd <= 2)) || exec {fd}>&-
  done
}

start_host() {
  local name=$1
  rm -f "$LAB_DIR/$name/booted"
  [[ $name == control ]] || create_cgroup "$LAB-$name"
  (
    close_inherited_files
    cd "$LAB_DIR/$name" || exit
    exec env -i PATH="$PATH" HOME="$PWD" ETCD_OPERATOR_CACHE="$CACHE" LAB_DIR="$LAB_DIR" \
      LAB_TIMEOUT="$LAB_TIMEOUT" LAB_DNS_CACHE="$LAB_DNS_CACHE" \
      ${LAB_GO_THREADS:+GOMAXPROCS="$LAB_GO_THREADS" GOGC=400} \
      setsid unshare --pid --mount --uts --ipc --fork --kill-child --mount-proc \
      nsenter "--net=/run/netns/$LAB-$name" "$ROOT/hack/lab.d/${name%[0-9]}" "$name"
  ) >>"$LAB_DIR/$name/host.log" 2>&1 </dev/null &
  echo $! >"$PIDS/$name"
  disown
  await running "$name"
}

stop_host() {
  local pid first
  if running "$1"; then
    pid=$(<"$PIDS/$1")
    first=$(first_process "$1") || first=$pid
    kill -KILL "$first"
    await test ! -e "/proc/$first/task/$first"
  fi
  rm -f "$PIDS/$1"
  delete_cgroup "$LAB-$1"
}

passes_or_stopped() { ! running "$1" || inside "${@:2}"; }

await_host() { # await_host NAME CMD...: waits for CMD to pass, unless the host dies first
  await passes_or_stopped "$@"
  running "$1" || die "$1 stopped while starting: $(tail -n 5 "$LAB_DIR/$1/host.log")"
}
