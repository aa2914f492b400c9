# shellcheck shell=bash
# The lab's DNS server, and its faults.

write_corefile() { # write_corefile CACHE_SECONDS [no-reverse]
  local zones=$LAB_DOMAIN
  # A zone that is left out falls to the first block.
  [[ ${2:-} ]] || zones+=" in-addr.arpa ip6.arpa"
  cat >"$LAB_DIR/control/Corefile" <<E
.:53 {
  bind $CONTROL
  template ANY ANY {
    rcode NXDOMAIN
  }
}
$zones {
  bind $CONTROL
  kubernetes $zones {
    kubeconfig "$KUBECONFIG" lab
    pods insecure
    ttl 30
  }
  $([[ $1 == 0 ]] || echo "cache $1")
}
E
}

dns_reloads() { grep -c 'Reloading complete' "$LAB_DIR/control/coredns.log" || true; }
dns_reloaded_since() { (($(dns_reloads) > $1)); }

# Waits, so that the caller's next lookup meets the new settings.
reload_dns() {
  local before
  before=$(dns_reloads)
  kill -USR1 "$(pgrep --ns "$(first_process control)" --nslist pid --exact coredns)"
  await dns_reloaded_since "$before"
}

set_dns() { # set_dns off|no-reverse|CACHE_SECONDS
  local seconds
  [[ $1 =~ ^(off|no-reverse|0|[1-9][0-9]*)$ ]] ||
    die "give a number of seconds to cache answers for, 'no-reverse' or 'off'"
  inside nft add table ip dns-outage
  inside nft delete table ip dns-outage
  if [[ $1 == off ]]; then
    inside nft 'add table ip dns-outage; add chain ip dns-outage input { type filter hook input priority 0; };
      add rule ip dns-outage input th dport 53 drop'
  elif [[ $1 == no-reverse ]]; then
    seconds=$(sed -n 's/^ *cache //p' "$LAB_DIR/control/Corefile")
    write_corefile "${seconds:-0}" no-reverse
    reload_dns
  else
    write_corefile "$1"
    reload_dns
  fi
}
