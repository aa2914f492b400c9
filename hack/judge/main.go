// The judge runs clients against an etcd cluster, records what they see, and checks that record.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"
)

const usage = `usage: judge record HISTORY   run clients until standard input ends; each line of it is a target
       judge check HISTORY    print a report as JSON; exit 1 if it lists a problem
       judge waits ENDPOINT   run clients; for each line of standard input, print their longest wait`

// How long the search for a linearization may take, for all keys together.
const searchLimit = 2 * time.Minute

func main() {
	err := errors.New(usage)
	if len(os.Args) == 3 {
		switch os.Args[1] {
		case "record":
			err = record(os.Stdin, os.Args[2])
		case "check":
			err = checkFile(os.Args[2])
		case "waits":
			err = measureWaits(os.Stdin, os.Stdout, os.Args[2])
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
