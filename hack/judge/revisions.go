package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A change is what happened at one revision. The clients never change two keys at once.
type change struct {
	revision int64
	key      string
	// Empty for a deletion.
	value string
	// When a client first saw the change, which had therefore happened by then.
	seenAt time.Duration
}

func (c change) String() string {
	if c.value == "" {
		return "the deletion of " + c.key
	}
	return fmt.Sprintf("%s=%s", c.key, c.value)
}

// sightings lists the changes that one entry proves.
func sightings(e entry) []change {
	var seen []change
	if e.Found.Revision != 0 {
		seen = append(seen, change{e.Found.Revision, e.Key, e.Found.Value, e.Return})
	}
	if e.Changed || e.Kind == kindEvent {
		seen = append(seen, change{e.Revision, e.Key, e.Value, e.Return})
	}
	return seen
}

// collectChanges lists every change that any client saw, by revision. All must agree on what each
// revision did, and each value must come from one write that may have succeeded.
func collectChanges(history []entry) ([]change, problems) {
	var found problems
	writes, byRevision := map[string]entry{}, map[int64]change{}
	for _, e := range history {
		if e.writesValue() && (e.Changed || e.failed()) {
			writes[e.Value] = e
		}
		for _, seen := range sightings(e) {
			known, isKnown := byRevision[seen.revision]
			if isKnown && (known.key != seen.key || known.value != seen.value) {
				found.add("two changes at revision %d: %v, and %v as client %d saw", seen.revision, known, seen, e.Client)
			} else if !isKnown || seen.seenAt < known.seenAt {
				byRevision[seen.revision] = seen
			}
		}
	}
	changes := slices.SortedFunc(maps.Values(byRevision), func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	for _, c := range changes {
		if write, exists := writes[c.value]; c.value != "" && (!exists || write.Key != c.key || write.Call > c.seenAt) {
			found.add("no write accounts for %v at revision %d", c, c.revision)
		}
		// A write that took effect twice finds nothing the second time.
		delete(writes, c.value)
	}
	return changes, found
}

// checkRevisionOrder ties the keys together, which are otherwise checked one by one: no call is
// answered from a revision older than one that was answered before the call began.
func checkRevisionOrder(history []entry) problems {
	var found problems
	byCall := slices.DeleteFunc(slices.Clone(history), func(e entry) bool { return !e.isKeyCall() || e.failed() })
	byReturn := slices.Clone(byCall)
	slices.SortFunc(byCall, func(a, b entry) int { return cmp.Compare(a.Call, b.Call) })
	slices.SortFunc(byReturn, func(a, b entry) int { return cmp.Compare(a.Return, b.Return) })
	var newest int64
	for _, e := range byCall {
		for ; len(byReturn) > 0 && byReturn[0].Return < e.Call; byReturn = byReturn[1:] {
			newest = max(newest, byReturn[0].Revision)
		}
		if e.Revision < newest || e.Changed && e.Revision == newest {
			found.add("the revision went back: client %d's %s at %v got %d, after another call got %d",
				e.Client, e.Kind, e.Call, e.Revision, newest)
		}
	}
	return found
}
