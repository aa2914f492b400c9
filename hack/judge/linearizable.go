package main

import (
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"
)

const never = time.Duration(math.MaxInt64)

// An effect is what one operation does to a key. It reports whether the key can have held before.
type effect func(before cell) (possible bool, after cell)

var keyModel = porcupine.Model{
	Init: func() any { return cell{} },
	Step: func(state, input, _ any) (bool, any) { return input.(effect)(state.(cell)) },
}

func answered(e entry) effect {
	return func(before cell) (bool, cell) {
		mustChange := e.Kind == kindPut || e.Kind != kindGet && before.Revision == e.Expected
		switch {
		case before != e.Found || e.Changed != mustChange:
			return false, before
		case !e.Changed:
			return true, before
		case e.Kind == kindDelete:
			return e.Revision > before.Revision, cell{}
		default:
			return e.Revision > before.Revision, cell{e.Value, e.Revision}
		}
	}
}

// tookEffect is a write that was not answered, but whose value some client saw at this revision.
func tookEffect(e entry, revision int64) effect {
	return func(before cell) (bool, cell) {
		isAllowed := e.Kind == kindPut || before.Revision == e.Expected
		return isAllowed && revision > before.Revision, cell{e.Value, revision}
	}
}

func deleteIfAt(revision int64) effect {
	return func(before cell) (bool, cell) {
		if before.Revision == revision {
			return true, cell{}
		}
		return true, before
	}
}

// A lease ends no sooner than earliest. It has ended by latest.
type lease struct{ earliest, latest time.Duration }

func collectLeases(history []entry) map[int64]lease {
	leases := map[int64]lease{}
	for _, e := range history {
		switch {
		case e.Kind == kindGrant && !e.failed():
			leases[e.Lease] = lease{e.Call + e.TTL, never}
		case e.Kind == kindRevoke && e.failed():
			leases[e.Lease] = lease{min(leases[e.Lease].earliest, e.Call), never}
		case e.Kind == kindRevoke:
			leases[e.Lease] = lease{min(leases[e.Lease].earliest, e.Call), e.Return}
		}
	}
	return leases
}

// operationsOn turns one key's calls into operations for porcupine. An operation that stays open
// doubles the search, so each call without an answer is closed as early as the evidence allows.
func operationsOn(calls []entry, changes []change, leases map[int64]lease) []porcupine.Operation {
	var operations []porcupine.Operation
	add := func(from, until time.Duration, does effect) {
		operations = append(operations, porcupine.Operation{Call: int64(from), Return: int64(until), Input: does})
	}
	// Once a later put has been seen, the deletion of this revision has happened or can do nothing.
	puts := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.value == "" })
	mayDelete := func(revision int64, from, until time.Duration) {
		if next := sort.Search(len(puts), func(i int) bool { return puts[i].revision > revision }); next < len(puts) {
			until = min(until, puts[next].seenAt)
		}
		if from <= until {
			add(from, until, deleteIfAt(revision))
		}
	}
	byValue := map[string]change{}
	for _, put := range puts {
		byValue[put.value] = put
	}
	for _, e := range calls {
		// Every answer shows the value that it found. So a failed write whose value no one saw
		// has influenced no answer, and is left out like a failed read.
		put, wasSeen := byValue[e.Value]
		switch {
		case !e.failed():
			add(e.Call, e.Return, answered(e))
		case e.Kind == kindDelete:
			mayDelete(e.Expected, e.Call, never)
		case wasSeen:
			add(e.Call, max(e.Call, put.seenAt), tookEffect(e, put.revision))
		}
		if wasSeen && e.Lease != 0 {
			mayDelete(put.revision, leases[e.Lease].earliest, leases[e.Lease].latest)
		}
	}
	return operations
}

func checkLinearizable(history []entry, changes []change, limit time.Duration) problems {
	var found problems
	callsOn, changesOf := map[string][]entry{}, map[string][]change{}
	for _, e := range history {
		if e.isKeyCall() {
			callsOn[e.Key] = append(callsOn[e.Key], e)
		}
	}
	for _, c := range changes {
		changesOf[c.key] = append(changesOf[c.key], c)
	}
	leases, deadline := collectLeases(history), time.Now().Add(limit)
	for _, key := range slices.Sorted(maps.Keys(callsOn)) {
		result := porcupine.Unknown
		// porcupine takes a timeout of zero to mean none.
		if left := time.Until(deadline); left > 0 {
			result = porcupine.CheckOperationsTimeout(keyModel, operationsOn(callsOn[key], changesOf[key], leases), left)
		}
		if result == porcupine.Illegal {
			found.add("the calls on %s are not linearizable", key)
		} else if result != porcupine.Ok {
			found.add("the check of %s ran out of time", key)
		}
	}
	return found
}
