# shellcheck shell=bash
# One bridge in the control host joins the nodes, and each node routes to the others' Pods.

net() { ip -netns "$LAB-$1" "${@:2}"; } # net HOST ARGS...

create_network() {
  local n
  printf 'nameserver %s\nsearch %s\n' "$CONTROL" "$LAB_DOMAIN" >"$LAB_DIR/resolv.conf"
  # As in most clusters, the nodes' own DNS does not know the cluster's names.
  echo 'nameserver 127.0.0.1' >"$LAB_DIR/node-resolv.conf"
  ip netns add "$LAB-control"
  net control link set lo up
  # Left to itself, a bridge changes its address when a port leaves, and strands the other nodes.
  net control link add lan address 02:00:00:00:00:01 type bridge
  net control address add "$CONTROL/24" dev lan
  net control link set lan up
  for n in $(nodes); do wire "$n"; done
  route_pods
  route_services
}

wire() {
  ip netns add "$LAB-node$1"
  net "node$1" link set lo up
  net control link add "node$1" type veth peer name eth0 netns "$LAB-node$1"
  net control link set "node$1" master lan up
  net "node$1" address add "$(node_address "$1")/24" dev eth0
  net "node$1" link set eth0 up
  net "node$1" route add default via "$CONTROL"
  net control route replace "$(node_pods "$1")" via "$(node_address "$1")"
}

# This also mends the links that sever has broken.
route_pods() {
  local n other
  for n in $(nodes); do
    for other in $(nodes); do
      ((other == n)) || net "node$n" route replace "$(node_pods "$other")" via "$(node_address "$other")"
    done
  done
}

sever() {
  net "node$1" route replace blackhole "$(node_pods "$2")"
  net "node$2" route replace blackhole "$(node_pods "$1")"
}

plugged() { [[ $(net control link show "node$1") == *"master lan"* ]]; }

# The control host has no kube-proxy and reaches Services through a node. Changing that node
# breaks connections, so it changes only when the node is unplugged.
route_services() {
  local n route gateway=
  route=$(net control route show "$SERVICES")
  for n in $(nodes); do
    plugged "$n" || continue
    [[ $route != *"via $(node_address "$n") "* ]] || return 0
    gateway=${gateway:-$(node_address "$n")}
  done
  [[ -z $gateway ]] || net control route replace "$SERVICES" via "$gateway"
}

unplug() {
  net control link set "node$1" nomaster
  route_services
}

plug() {
  net control link set "node$1" master lan
  route_services
}

# The bridge exists once a Pod has run.
delete_pod_bridge() { net "node$1" link delete pods 2>/dev/null || true; }
