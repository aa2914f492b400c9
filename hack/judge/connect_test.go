package main

import (
	"strings"
	"testing"
)

func TestClientsCoverEveryMemberAndMoveOnlyIfTheyMust(t *testing.T) {
	clients := make([]string, 5)
	for _, step := range []struct{ members, want string }{
		{"a b c", "a b c a b"},
		{"a b c d", "a b c d b"},
		{"b c d e", "e b c d b"},
		{"", "e b c d b"},
		{"c", "c c c c c"},
	} {
		clients = spread(clients, strings.Fields(step.members))
		if got := strings.Join(clients, " "); got != step.want {
			t.Fatalf("with members %q, the clients use %q, not %q", step.members, got, step.want)
		}
	}
}
