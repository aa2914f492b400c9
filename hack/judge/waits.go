package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

const (
	waitingClients = 6
	shortLease     = 5
	callPause      = 20 * time.Millisecond
	// Far above any wait that is worth telling apart.
	hangLimit = time.Minute
)

// What the clients have noticed since the last report.
type noticed struct {
	Calls int `json:"calls"`
	// From a call's start to its answer, with the retries of a call that failed.
	LongestWait float64 `json:"longestWaitMs"`
	Failures    int     `json:"failures"`
	LostLeases  int     `json:"lostLeases"`
	LostEvents  int     `json:"lostEvents"`
}

type tally struct {
	lock sync.Mutex
	sum  noticed
}

func (t *tally) note(change func(*noticed)) {
	t.lock.Lock()
	defer t.lock.Unlock()
	change(&t.sum)
}

// measureWaits runs clients with etcd's default settings. Each keeps one connection to endpoint, a
// watch and a lease. For each line of requests it prints what they have noticed.
func measureWaits(requests io.Reader, reports io.Writer, endpoint string) error {
	var all tally
	for id := range waitingClients {
		etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		key := fmt.Sprintf("waits/%x/%d", time.Now().UnixNano(), id)
		go keepCalling(etcd, key, &all)
		go keepWatching(etcd, key, &all)
		go keepLease(etcd, &all)
	}
	lines, encoder := bufio.NewScanner(requests), json.NewEncoder(reports)
	for lines.Scan() {
		var report noticed
		all.note(func(sum *noticed) { report, *sum = *sum, noticed{} })
		if err := encoder.Encode(report); err != nil {
			return err
		}
	}
	return lines.Err()
}

func keepCalling(etcd *clientv3.Client, key string, all *tally) {
	for {
		for _, call := range []clientv3.Op{clientv3.OpPut(key, ""), clientv3.OpGet(key)} {
			began := time.Now()
			for answered := false; !answered; time.Sleep(callPause) {
				limited, cancel := context.WithTimeout(context.Background(), hangLimit)
				_, err := etcd.Do(limited, call)
				cancel()
				answered = err == nil
				all.note(func(sum *noticed) {
					sum.Calls++
					sum.LongestWait = max(sum.LongestWait, time.Since(began).Seconds()*1000)
					if !answered {
						sum.Failures++
					}
				})
			}
		}
	}
}

// Each write raises the key's version by one, so a lost event shows as a gap.
func keepWatching(etcd *clientv3.Client, key string, all *tally) {
	var version int64
	for {
		for response := range etcd.Watch(context.Background(), key) {
			for _, event := range response.Events {
				if version != 0 && event.Kv.Version != version+1 {
					all.note(func(sum *noticed) { sum.LostEvents++ })
				}
				version = event.Kv.Version
			}
		}
	}
}

// The channel closes once the client takes its lease for lost.
func keepLease(etcd *clientv3.Client, all *tally) {
	for ; ; time.Sleep(callPause) {
		lease, err := etcd.Grant(context.Background(), shortLease)
		if err != nil {
			continue
		}
		if renewals, err := etcd.KeepAlive(context.Background(), lease.ID); err == nil {
			for range renewals {
			}
			all.note(func(sum *noticed) { sum.LostLeases++ })
		}
	}
}
