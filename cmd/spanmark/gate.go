package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/gate"
)

// gateFlag adds --fail-on, and returns its conditions.
func gateFlag(cmd *cobra.Command, parse func(string) (gate.Condition, error), usage string) *[]gate.Condition {
	var conditions []gate.Condition
	cmd.Flags().Func("fail-on", "a `condition`: "+usage+" (repeatable)", func(text string) error {
		// A closed pipe must not end the process before the verdict.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		c, err := parse(text)
		conditions = append(conditions, c)
		return err
	})
	return &conditions
}

// mayJudge takes the error of writing the answer. A gate holds even if nobody has read all of that.
func mayJudge(err error) bool { return err == nil || errors.Is(err, errClosedPipe) }

// enforce tells the user what a gate came to, and returns an error unless it passed.
func (a *app) enforce(verdict gate.Verdict, err error) error {
	for _, sentence := range verdict.Doubts {
		a.say("%s", sentence)
	}
	for _, sentence := range verdict.Breaches {
		a.warn("%s", sentence)
	}
	return errors.Join(err, verdict.Err())
}
