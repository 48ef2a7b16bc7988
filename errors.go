package main

import "fmt"

// Exit statuses. The last two follow timeout(1).
const (
	exitFailure = 1
	exitUsage   = 2
	exitTimeout = 124
	exitNotRun  = 125
)

// An exitStatus ends the process with that status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a mistake in the arguments, found before anything was done.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func failedIf(failed bool) exitStatus {
	if failed {
		return exitFailure
	}
	return 0
}

// notFound says that a target, command or resource does not exist.
type notFound string

func (e notFound) Error() string { return string(e) }
