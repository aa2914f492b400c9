package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	callLimit = 3 * time.Second
	// The mean pause between one client's calls.
	meanPause  = 600 * time.Millisecond
	sharedKeys = 4
	leaseTTL   = 3 * time.Second
)

// A client keeps one connection and one watch, and makes one call at a time.
type client struct {
	id      int
	etcd    *clientv3.Client
	journal *journal
	prefix  string
	writes  int
	// The revision at which this client last saw each key.
	lastSeen map[string]int64
	// The revision that the watch delivers next.
	watchFrom atomic.Int64
}

func sharedKey(number int) string { return fmt.Sprint("shared", number) }

// Each client has its own key for leases, so that a lease can expire before the key is overwritten.
func leasedKey(client int) string { return fmt.Sprint("leased", client) }

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (c *client) work(ctx context.Context) {
	for ctx.Err() == nil {
		key := sharedKey(rand.N(sharedKeys))
		switch draw := rand.N(20); {
		case draw < 7:
			c.get(key)
		case draw < 10:
			c.get(leasedKey(rand.N(clientCount)))
		case draw < 14:
			c.put(key, 0)
		case draw < 17:
			c.get(key)
			c.swap(key)
		case draw < 19:
			c.get(key)
			c.delete(key)
		default:
			c.useLease()
		}
		sleep(ctx, rand.N(2*meanPause))
	}
}

// call times and records one request. send fills in the outcome.
func (c *client) call(e entry, send func(context.Context, *entry) error) entry {
	ctx, cancel := context.WithTimeout(context.Background(), callLimit)
	defer cancel()
	e.Client, e.Call = c.id, c.journal.now()
	if err := send(ctx, &e); err != nil {
		e.Error = err.Error()
	} else if e.isKeyCall() {
		c.lastSeen[e.Key] = e.Found.Revision
	}
	c.journal.add(e)
	return e
}

func (c *client) newValue() string {
	c.writes++
	return fmt.Sprintf("%d.%d", c.id, c.writes)
}

func cellOf(pairs ...*mvccpb.KeyValue) cell {
	if len(pairs) == 0 || pairs[0] == nil {
		return cell{}
	}
	return cell{string(pairs[0].Value), pairs[0].ModRevision}
}

func (c *client) get(key string) entry {
	return c.call(entry{Kind: kindGet, Key: key}, func(ctx context.Context, e *entry) error {
		reply, err := c.etcd.Get(ctx, c.prefix+key)
		if err == nil {
			e.Found, e.Revision = cellOf(reply.Kvs...), reply.Header.Revision
		}
		return err
	})
}

func (c *client) put(key string, lease int64) entry {
	request := entry{Kind: kindPut, Key: key, Value: c.newValue(), Lease: lease}
	return c.call(request, func(ctx context.Context, e *entry) error {
		reply, err := c.etcd.Put(ctx, c.prefix+key, e.Value, clientv3.WithPrevKV(), clientv3.WithLease(clientv3.LeaseID(lease)))
		if err == nil {
			e.Changed, e.Found, e.Revision = true, cellOf(reply.PrevKv), reply.Header.Revision
		}
		return err
	})
}

func (c *client) swap(key string) {
	value := c.newValue()
	c.ifUnchanged(entry{Kind: kindSwap, Key: key, Value: value}, clientv3.OpPut(c.prefix+key, value))
}

func (c *client) delete(key string) {
	if c.lastSeen[key] != 0 {
		c.ifUnchanged(entry{Kind: kindDelete, Key: key}, clientv3.OpDelete(c.prefix+key))
	}
}

func (c *client) ifUnchanged(request entry, change clientv3.Op) {
	request.Expected = c.lastSeen[request.Key]
	c.call(request, func(ctx context.Context, e *entry) error {
		key := c.prefix + e.Key
		unchanged, read := clientv3.Compare(clientv3.ModRevision(key), "=", e.Expected), clientv3.OpGet(key)
		reply, err := c.etcd.Txn(ctx).If(unchanged).Then(read, change).Else(read).Commit()
		if err == nil {
			e.Changed, e.Revision = reply.Succeeded, reply.Header.Revision
			e.Found = cellOf(reply.Responses[0].GetResponseRange().Kvs...)
		}
		return err
	})
}

// useLease attaches one key to a new lease, and then revokes the lease or leaves it to expire.
func (c *client) useLease() {
	grant := c.call(entry{Kind: kindGrant, TTL: leaseTTL}, func(ctx context.Context, e *entry) error {
		reply, err := c.etcd.Grant(ctx, int64(e.TTL.Seconds()))
		if err == nil {
			e.Lease = int64(reply.ID)
		}
		return err
	})
	if grant.failed() {
		return
	}
	c.put(leasedKey(c.id), grant.Lease)
	if rand.N(2) == 0 {
		c.call(entry{Kind: kindRevoke, Lease: grant.Lease}, func(ctx context.Context, e *entry) error {
			_, err := c.etcd.Revoke(ctx, clientv3.LeaseID(e.Lease))
			return err
		})
	}
}

func (c *client) beginWatchAt(revision int64) {
	c.journal.add(entry{Kind: kindWatch, Client: c.id, Revision: revision})
	c.watchFrom.Store(revision)
}

// watch follows the prefix. etcd's client resumes a broken stream by itself. Where the server
// cancels the watch, this goes on after the last event, as an application would.
func (c *client) watch(ctx context.Context) {
	for ctx.Err() == nil {
		attempt, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
		for reply := range c.etcd.Watch(attempt, c.prefix, clientv3.WithPrefix(), clientv3.WithRev(c.watchFrom.Load())) {
			for _, event := range reply.Events {
				key, revision := string(event.Kv.Key[len(c.prefix):]), event.Kv.ModRevision
				c.journal.add(entry{Kind: kindEvent, Client: c.id, Key: key, Value: string(event.Kv.Value), Revision: revision})
				c.watchFrom.Store(revision + 1)
			}
			if reply.CompactRevision != 0 {
				c.beginWatchAt(reply.CompactRevision)
			}
		}
		cancel()
		sleep(ctx, time.Second)
	}
}
