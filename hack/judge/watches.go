package main

import (
	"maps"
	"slices"
	"sort"
)

// checkWatches holds each client's events to the changes that any client saw: from where the watch
// began, it must deliver every one of them, once and in order, up to the end of the history.
func checkWatches(history []entry, changes []change) problems {
	var found problems
	// The revision from which each client's next event is due.
	due := map[int]int64{}
	expectNothingBefore := func(client int, revision int64, verb string) {
		next := sort.Search(len(changes), func(i int) bool { return changes[i].revision >= due[client] })
		if next < len(changes) && changes[next].revision < revision {
			found.add("client %d's watch %s %v at revision %d", client, verb, changes[next], changes[next].revision)
		}
	}
	type delivery struct {
		client   int
		revision int64
	}
	delivered := map[delivery]bool{}
	for _, e := range history {
		switch e.Kind {
		case kindWatch:
			due[e.Client] = max(due[e.Client], e.Revision)
		case kindEvent:
			if delivered[delivery{e.Client, e.Revision}] {
				found.add("client %d's watch repeated revision %d", e.Client, e.Revision)
			} else if e.Revision < due[e.Client] {
				found.add("client %d's watch reordered revision %d: it came after %d", e.Client, e.Revision, due[e.Client]-1)
			} else {
				expectNothingBefore(e.Client, e.Revision, "skipped")
				due[e.Client] = e.Revision + 1
			}
			delivered[delivery{e.Client, e.Revision}] = true
		case kindEnd:
			for _, client := range slices.Sorted(maps.Keys(due)) {
				expectNothingBefore(client, e.Revision+1, "stopped before")
			}
		}
	}
	return found
}
