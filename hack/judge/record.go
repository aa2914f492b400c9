package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	serviceClients = 2
	// One for each member of the largest cluster.
	memberClients = 5
	clientCount   = serviceClients + memberClients

	startLimit = time.Minute
	endLimit   = 30 * time.Second
)

// record runs the clients until targets ends. It prints one line once they are all connected.
func record(targets io.Reader, path string) error {
	decoder, first := json.NewDecoder(targets), new(target)
	if err := decoder.Decode(first); err != nil {
		return fmt.Errorf("reading the first target: %w", err)
	}
	if first.Service == "" || len(first.Members) == 0 {
		return errors.New("the first target needs a service and members")
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	journal := &journal{began: time.Now(), encoder: json.NewEncoder(file)}

	var current atomic.Pointer[target]
	current.Store(first)
	members := spread(make([]string, memberClients), first.Members)
	clients, err := start(append(slices.Repeat([]string{first.Service}, serviceClients), members...), &current, journal)
	if err != nil {
		return err
	}
	fmt.Println("recording")

	working, stopWork := context.WithCancel(context.Background())
	watching, stopWatches := context.WithCancel(context.Background())
	var workers, watchers sync.WaitGroup
	for _, c := range clients {
		workers.Go(func() { c.work(working) })
		watchers.Go(func() { c.watch(watching) })
	}
	for decoder.More() {
		next := new(target)
		if err = decoder.Decode(next); err != nil {
			break
		}
		current.Store(next)
		for i, member := range spread(members, next.Members) {
			if member != members[i] {
				members[i] = member
				clients[serviceClients+i].etcd.SetEndpoints(member)
			}
		}
	}
	stopWork()
	workers.Wait()
	end(clients, journal)
	stopWatches()
	watchers.Wait()
	return errors.Join(err, journal.err)
}

// retry reports whether attempt succeeded before the deadline.
func retry(deadline time.Time, attempt func() bool) bool {
	for !attempt() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(200 * time.Millisecond)
	}
	return true
}

func start(endpoints []string, current *atomic.Pointer[target], journal *journal) ([]*client, error) {
	// A new prefix, so that the history begins with every key absent.
	prefix := fmt.Sprintf("judge/%x/", journal.began.UnixNano())
	deadline := time.Now().Add(startLimit)
	var clients []*client
	for id, endpoint := range endpoints {
		c := &client{id: id, journal: journal, prefix: prefix, lastSeen: map[string]int64{}}
		var err error
		if !retry(deadline, func() bool { c.etcd, err = connect(endpoint, current); return err == nil }) {
			return nil, fmt.Errorf("connecting to %s: %w", endpoint, err)
		}
		var read entry
		if !retry(deadline, func() bool { read = c.get(sharedKey(0)); return !read.failed() }) {
			return nil, fmt.Errorf("reading from %s: %s", endpoint, read.Error)
		}
		c.beginWatchAt(read.Revision + 1)
		clients = append(clients, c)
	}
	return clients, nil
}

// end reads every key once more and lets the watches catch up, so that the last writes are checked
// too. If the cluster does not answer, the history is left without an end.
func end(clients []*client, journal *journal) {
	deadline, c := time.Now().Add(endLimit), clients[0]
	var last entry
	if !retry(deadline, func() bool { last = c.put("last", 0); return !last.failed() }) {
		return
	}
	var keys []string
	for number := range sharedKeys {
		keys = append(keys, sharedKey(number))
	}
	for id := range clients {
		keys = append(keys, leasedKey(id))
	}
	for _, key := range keys {
		if !retry(deadline, func() bool { return !c.get(key).failed() }) {
			return
		}
	}
	isBehind := func(c *client) bool { return c.watchFrom.Load() <= last.Revision }
	// The check names any watch that is still behind after this.
	retry(time.Now().Add(endLimit), func() bool { return !slices.ContainsFunc(clients, isBehind) })
	journal.add(entry{Kind: kindEnd, Revision: last.Revision})
}
