package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// One fault can cause thousands of problems, and the first few say as much.
const problemsPerCheck = 3

type report struct {
	// Calls that were answered, and those whose outcome is unknown.
	Answered    int      `json:"answered"`
	Unanswered  int      `json:"unanswered"`
	WatchEvents int      `json:"watchEvents"`
	Problems    []string `json:"problems"`
}

type problems []string

func (p *problems) add(format string, args ...any) {
	if len(*p) < problemsPerCheck {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func check(history []entry, limit time.Duration) report {
	result := report{Problems: []string{}}
	for _, e := range history {
		switch {
		case e.Kind == kindEvent:
			result.WatchEvents++
		case e.isCall() && e.failed():
			result.Unanswered++
		case e.isCall():
			result.Answered++
		}
	}
	changes, conflicts := collectChanges(history)
	result.Problems = append(result.Problems, slices.Concat(
		conflicts,
		checkRevisionOrder(history),
		checkLinearizable(history, changes, limit),
		checkWatches(history, changes),
	)...)
	if !slices.ContainsFunc(history, func(e entry) bool { return e.Kind == kindEnd }) {
		result.Problems = append(result.Problems, "the history has no end: the last write or reads were never answered")
	}
	return result
}

func checkFile(path string) error {
	history, err := readHistory(path)
	if err != nil {
		return err
	}
	result := check(history, searchLimit)
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		return err
	}
	if len(result.Problems) > 0 {
		return errors.New("the history is rejected")
	}
	return nil
}
