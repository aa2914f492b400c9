package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// A target says how to reach a cluster. Only Members, Certificate and Key may change in a history.
type target struct {
	Service string   `json:"service"`
	Members []string `json:"members"`
	// These three are PEM, and empty without TLS.
	CA          string `json:"ca"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
	Username    string `json:"username"`
	Password    string `json:"password"`
}

func connect(endpoint string, current *atomic.Pointer[target]) (*clientv3.Client, error) {
	first := current.Load()
	config := clientv3.Config{
		Endpoints:            []string{endpoint},
		Username:             first.Username,
		Password:             first.Password,
		DialTimeout:          callLimit,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: callLimit,
		Logger:               zap.NewNop(),
		// gRPC's own pauses grow to two minutes, in which the client would see nothing.
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 500 * time.Millisecond, Multiplier: 1.5, MaxDelay: 2 * time.Second},
			MinConnectTimeout: callLimit,
		})},
	}
	if first.CA != "" {
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM([]byte(first.CA)) {
			return nil, errors.New("the target's ca holds no certificate")
		}
	}
	if first.CA != "" && first.Certificate != "" {
		config.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			renewed := current.Load()
			pair, err := tls.X509KeyPair([]byte(renewed.Certificate), []byte(renewed.Key))
			return &pair, err
		}
	}
	return clientv3.New(config)
}

// spread gives each client a member. A client moves only if its member has left, or if it shares
// its member while another member has no client.
func spread(before, members []string) []string {
	after := slices.Clone(before)
	if len(members) == 0 {
		return after
	}
	for i, member := range after {
		hasLeft, isShared := !slices.Contains(members, member), slices.Contains(after[:i], member)
		free := slices.IndexFunc(members, func(it string) bool { return !slices.Contains(after, it) })
		if free >= 0 && (hasLeft || isShared) {
			after[i] = members[free]
		} else if hasLeft {
			after[i] = members[i%len(members)]
		}
	}
	return after
}
