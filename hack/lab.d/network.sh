# shellcheck shell=bash
# One bridge in the control host joins the nodes, and each node routes to the others' Pods.

net() { ip -netns "$LAB-$1" "${@:2}"; } # net HOST ARGS...

create_network() {
  local n other
  printf 'nameserver %s\nsearch %s\n' "$CONTROL" "$LAB_DOMAIN" >"$LAB_DIR/resolv.conf"
  ip netns add "$LAB-control"
  net control link set lo up
  # Left to itself, a bridge changes its address when a port leaves, and strands the other nodes.
  net control link add lan address 02:00:00:00:00:01 type bridge
  net control address add "$CONTROL/24" dev lan
  net control link set lan up
  for n in $(nodes); do
    ip netns add "$LAB-node$n"
    net "node$n" link set lo up
    net control link add "node$n" type veth peer name eth0 netns "$LAB-node$n"
    net control link set "node$n" master lan up
    net "node$n" address add "$(node_address "$n")/24" dev eth0
    net "node$n" link set eth0 up
    net "node$n" route add default via "$CONTROL"
    net control route add "$(node_pods "$n")" via "$(node_address "$n")"
    for other in $(nodes); do
      ((other == n)) || net "node$n" route add "$(node_pods "$other")" via "$(node_address "$other")"
    done
  done
  route_services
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
