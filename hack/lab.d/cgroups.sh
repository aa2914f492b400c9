# shellcheck shell=bash
# Each node's kubelet gets a cgroup tree of its own, on cgroup v1 or v2.

CGROUPS=/sys/fs/cgroup

create_cgroup() {
  if [[ -e $CGROUPS/cgroup.controllers ]]; then create_cgroup_v2 "$1"; else create_cgroup_v1 "$1"; fi
}

create_cgroup_v1() {
  local hierarchy
  for hierarchy in "$CGROUPS"/*/cgroup.procs; do
    hierarchy=${hierarchy%/*}
    mkdir -p "$hierarchy/$1"
    # A new cpuset has no CPU and no memory node, and so admits no process.
    if [[ -e $hierarchy/cpuset.mems ]]; then
      cat "$hierarchy/cpuset.mems" >"$hierarchy/$1/cpuset.mems"
      cat "$hierarchy/cpuset.cpus" >"$hierarchy/$1/cpuset.cpus"
    fi
  done
}

# The kubelet refuses a root that lacks any of these controllers, if the kernel has them.
create_cgroup_v2() {
  local controller
  mkdir -p "$CGROUPS/$1"
  for controller in cpu cpuset memory hugetlb pids; do
    grep -qw "$controller" "$CGROUPS/cgroup.controllers" || continue
    echo "+$controller" | tee "$CGROUPS/cgroup.subtree_control" "$CGROUPS/$1/cgroup.subtree_control" >/dev/null ||
      die "cannot enable the $controller cgroup controller: the lab needs a machine or a VM, not a container"
  done
}

delete_cgroup() {
  local tree
  for tree in "$CGROUPS/$1" "$CGROUPS"/*/"$1"; do
    [[ ! -d $tree ]] || await find "$tree" -depth -type d -delete
  done
}
