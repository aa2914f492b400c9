package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// A story writes the history of a correct etcd, one call after another, with one watch.
type story struct {
	entries  []entry
	clock    time.Duration
	revision int64
	keys     map[string]cell
}

func newStory() *story {
	s := &story{revision: 1, keys: map[string]cell{}}
	s.add(entry{Kind: kindWatch, Revision: 2})
	return s
}

// add returns the entry's place in the history.
func (s *story) add(e entry) int {
	e.Call, e.Return = s.clock+time.Millisecond, s.clock+2*time.Millisecond
	s.clock = e.Return
	s.entries = append(s.entries, e)
	return len(s.entries) - 1
}

// apply changes a key and delivers the event. An empty value deletes the key.
func (s *story) apply(key, value string) int {
	s.revision++
	s.keys[key] = cell{value, s.revision}
	if value == "" {
		delete(s.keys, key)
	}
	return s.add(entry{Kind: kindEvent, Key: key, Value: value, Revision: s.revision})
}

func (s *story) write(e entry) (call, event int) {
	e.Changed, e.Found, e.Revision = true, s.keys[e.Key], s.revision+1
	return s.add(e), s.apply(e.Key, e.Value)
}

func (s *story) put(key, value string) (call, event int) {
	return s.write(entry{Kind: kindPut, Key: key, Value: value})
}

func (s *story) get(key string) int {
	return s.add(entry{Kind: kindGet, Key: key, Found: s.keys[key], Revision: s.revision})
}

func (s *story) putWithLease(key, value string) {
	s.add(entry{Kind: kindGrant, Lease: 7, TTL: time.Second})
	s.write(entry{Kind: kindPut, Key: key, Value: value, Lease: 7})
}

func (s *story) ended() []entry {
	s.add(entry{Kind: kindEnd, Revision: s.revision})
	return s.entries
}

func TestGoodHistoriesPass(t *testing.T) {
	for name, tell := range map[string]func(*story){
		"every kind of call": func(s *story) {
			s.get("a")
			s.put("a", "1")
			s.write(entry{Kind: kindSwap, Key: "a", Value: "2", Expected: 2})
			s.add(entry{Kind: kindSwap, Key: "a", Value: "3", Expected: 2, Found: s.keys["a"], Revision: s.revision})
			s.write(entry{Kind: kindDelete, Key: "a", Expected: 3})
			s.get("a")
		},
		"a read that overlaps a write finds the old value": func(s *story) {
			read := s.get("a")
			s.put("a", "1")
			s.entries[read].Return = s.clock
		},
		"failed writes take effect late, or never": func(s *story) {
			s.add(entry{Kind: kindPut, Key: "a", Value: "late", Error: "timeout"})
			s.add(entry{Kind: kindPut, Key: "a", Value: "never", Error: "timeout"})
			s.put("a", "1")
			s.add(entry{Kind: kindDelete, Key: "a", Expected: 2, Error: "timeout"})
			s.get("a")
			s.apply("a", "late")
			s.add(entry{Kind: kindDelete, Key: "a", Expected: 3, Error: "timeout"})
			s.get("a")
			s.apply("a", "")
			s.get("a")
		},
		"a lease expires": func(s *story) {
			s.putWithLease("a", "1")
			s.clock += time.Second
			s.get("a")
			s.apply("a", "")
			s.get("a")
		},
		"a lease is revoked": func(s *story) {
			s.putWithLease("a", "1")
			s.add(entry{Kind: kindRevoke, Lease: 7})
			s.apply("a", "")
			s.get("a")
		},
		"a watch is told of a compaction": func(s *story) {
			_, event := s.put("a", "1")
			s.entries[event] = entry{Kind: kindWatch, Revision: 3}
			s.put("a", "2")
		},
	} {
		s := newStory()
		tell(s)
		if result := check(s.ended(), time.Minute); len(result.Problems) > 0 || result.Answered == 0 {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestBadHistoriesAreRejected(t *testing.T) {
	for name, test := range map[string]struct {
		problem string
		tell    func(*story)
	}{
		"one stale read": {"not linearizable", func(s *story) {
			s.put("a", "2")
			s.entries[s.get("a")].Found = cell{"1", 2}
			s.get("a")
		}},
		"a read from an old revision": {"went back", func(s *story) {
			s.put("b", "2")
			s.entries[s.get("a")].Revision--
		}},
		"a lost write": {"not linearizable", func(s *story) {
			s.put("b", "2")
			delete(s.keys, "b")
			s.get("b")
		}},
		"two writes at one revision": {"two changes at revision 2", func(s *story) {
			s.revision--
			s.put("b", "2")
		}},
		"a value that no one wrote": {"no write accounts", func(s *story) { s.apply("a", "2") }},
		"a write applied twice":     {"no write accounts", func(s *story) { s.apply("a", "1") }},
		"a failed write that is seen and then undone": {"not linearizable", func(s *story) {
			s.add(entry{Kind: kindPut, Key: "a", Value: "2", Error: "timeout"})
			s.apply("a", "2")
			s.keys["a"] = cell{"1", 2}
			s.get("a")
		}},
		"a swap that ignores its condition": {"not linearizable", func(s *story) {
			s.write(entry{Kind: kindSwap, Key: "a", Value: "2", Expected: 1})
		}},
		"a lease that expires early": {"not linearizable", func(s *story) {
			s.putWithLease("a", "2")
			s.apply("a", "")
			s.get("a")
		}},
		"a key that outlives its lease": {"not linearizable", func(s *story) {
			s.putWithLease("a", "2")
			s.add(entry{Kind: kindRevoke, Lease: 7})
			s.get("a")
		}},
		"a skipped event": {"skipped a=2", func(s *story) {
			_, event := s.put("a", "2")
			s.entries = s.entries[:event]
			s.put("a", "3")
		}},
		"a watch that stops early": {"stopped before a=2", func(s *story) {
			_, event := s.put("a", "2")
			s.entries = s.entries[:event]
		}},
		"a repeated event": {"repeated revision 3", func(s *story) {
			_, event := s.put("a", "2")
			s.add(s.entries[event])
		}},
		"reordered events": {"reordered revision 3", func(s *story) {
			_, first := s.put("a", "2")
			_, second := s.put("a", "3")
			s.entries[first], s.entries[second] = s.entries[second], s.entries[first]
		}},
	} {
		s := newStory()
		s.put("a", "1")
		test.tell(s)
		expectProblem(t, name, check(s.ended(), time.Minute), test.problem)
	}
}

func TestAnUnfinishedCheckIsNoPass(t *testing.T) {
	s := newStory()
	s.put("a", "1")
	expectProblem(t, "no end", check(s.entries, time.Minute), "no end")
	expectProblem(t, "no time", check(s.ended(), 0), "ran out of time")
}

func TestALongHistoryWithManyFailedWritesIsCheckedInTime(t *testing.T) {
	s := newStory()
	for range 4000 {
		value := s.clock.String()
		s.put("a", value)
		s.add(entry{Kind: kindPut, Key: "a", Value: value + " lost", Error: "timeout"})
		s.add(entry{Kind: kindDelete, Key: "a", Expected: s.revision, Error: "timeout"})
		s.get("a")
	}
	read := s.get("a")
	history := s.ended()
	if result := check(history, time.Minute); len(result.Problems) > 0 {
		t.Errorf("%+v", result)
	}
	history[read].Found = history[1+4].Found
	expectProblem(t, "a stale read at the end", check(history, time.Minute), "not linearizable")
}

func expectProblem(t *testing.T, name string, result report, text string) {
	t.Helper()
	if !slices.ContainsFunc(result.Problems, func(it string) bool { return strings.Contains(it, text) }) {
		t.Errorf("%s: no problem says %q: %q", name, text, result.Problems)
	}
}
