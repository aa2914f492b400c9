# shellcheck shell=bash
# The lab's DNS server, and its faults.

write_corefile() { # write_corefile CACHE_SECONDS
  cat >"$LAB_DIR/control/Corefile" <<E
.:53 {
  bind $CONTROL
  template ANY ANY {
    rcode NXDOMAIN
  }
}
cluster.local in-addr.arpa ip6.arpa {
  bind $CONTROL
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig "$KUBECONFIG" lab
    pods insecure
    ttl 30
  }
  $([[ $1 == 0 ]] || echo "cache $1")
}
E
}

set_dns() { # set_dns off|CACHE_SECONDS
  [[ $1 =~ ^(off|[0-9]+)$ ]] || die "give a number of seconds to cache answers for, or 'off'"
  inside nft add table ip dns-outage
  inside nft delete table ip dns-outage
  if [[ $1 == off ]]; then
    inside nft 'add table ip dns-outage; add chain ip dns-outage input { type filter hook input priority 0; };
      add rule ip dns-outage input th dport 53 drop'
  else
    write_corefile "$1"
    kill -USR1 "$(pgrep --ns "$(first_process control)" --nslist pid --exact coredns)"
  fi
}
