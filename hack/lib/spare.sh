# shellcheck shell=bash
# Runs a command on the processor time that the lab leaves unused. Scenarios spend much of theirs waiting.

start_spare() { # start_spare SHELL_COMMAND
  spare_log=$CACHE/spare-$$.log
  # Linux may share the cores between sessions first, and only then look at a process's priority.
  setsid chrt --idle 0 bash -c "[[ ! -w /proc/self/autogroup ]] || echo 19 >/proc/self/autogroup; $1" \
    >"$spare_log" 2>&1 </dev/null &
  spare=$!
}

finish_spare() {
  local status=0
  wait "$spare" || status=$?
  cat "$spare_log"
  return "$status"
}

stop_spare() {
  # Only while it is this shell's job: once it has ended, its number may go to another process.
  [[ $(jobs -rp) != "$spare" ]] || kill -- "-$spare"
  rm -f "$spare_log"
}
