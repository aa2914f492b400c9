package main

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"
)

type kind string

const (
	kindGet kind = "get"
	kindPut kind = "put"
	// A transaction that puts if the key has the expected revision, and otherwise reads it.
	kindSwap kind = "swap"
	// A transaction that deletes if the key has the expected revision, and otherwise reads it.
	kindDelete kind = "delete"
	kindGrant  kind = "grant"
	kindRevoke kind = "revoke"

	// The client's watch begins at Revision: at the start, and again after a compaction.
	kindWatch kind = "watch"
	kindEvent kind = "event"
	// Every watch has had time to reach Revision.
	kindEnd kind = "end"
)

// A cell is what one key holds. The zero cell is an absent key.
type cell struct {
	Value    string `json:"value,omitempty"`
	Revision int64  `json:"revision,omitempty"`
}

// An entry is one line of a history. Times are counted from the start of the history.
type entry struct {
	Kind   kind          `json:"kind"`
	Client int           `json:"client"`
	Call   time.Duration `json:"call"`
	Return time.Duration `json:"return"`

	Key string `json:"key,omitempty"`
	// No two writes have the same value. An event without one is a deletion.
	Value    string        `json:"value,omitempty"`
	Expected int64         `json:"expected,omitempty"`
	Lease    int64         `json:"lease,omitempty"`
	TTL      time.Duration `json:"ttl,omitempty"`

	// A write that failed may still take effect, at any later time.
	Error string `json:"error,omitempty"`
	// Whether the call changed the key.
	Changed bool `json:"changed,omitempty"`
	// What the key held just before the call took effect.
	Found    cell  `json:"found,omitzero"`
	Revision int64 `json:"revision,omitempty"`
}

func (e entry) failed() bool { return e.Error != "" }

func (e entry) writesValue() bool { return e.Kind == kindPut || e.Kind == kindSwap }

func (e entry) isKeyCall() bool { return e.Kind == kindGet || e.Kind == kindDelete || e.writesValue() }

func (e entry) isCall() bool { return e.isKeyCall() || e.Kind == kindGrant || e.Kind == kindRevoke }

// A journal appends entries to a history file.
type journal struct {
	began   time.Time
	mutex   sync.Mutex
	encoder *json.Encoder
	err     error
}

func (j *journal) now() time.Duration { return time.Since(j.began) }

func (j *journal) add(e entry) {
	e.Return = j.now()
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.err == nil {
		j.err = j.encoder.Encode(e)
	}
}

func readHistory(path string) ([]entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var history []entry
	for decoder := json.NewDecoder(file); decoder.More(); {
		var e entry
		if err := decoder.Decode(&e); err != nil {
			return nil, fmt.Errorf("%s, entry %d: %w", path, len(history)+1, err)
		}
		history = append(history, e)
	}
	return history, nil
}
