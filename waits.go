package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// forever is a wait with no time limit.
const forever = 100 * 365 * 24 * time.Hour

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// signalOnce leaves a signal in a channel of capacity 1.
func signalOnce(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// sleep waits for d, or until ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// untilSignal returns a context that ends when the process is asked to stop. From
// then on a broken pipe is an error and not death, so that we can tidy up.
func untilSignal(more ...os.Signal) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // if ignored, it would be for children too
	return signal.NotifyContext(context.Background(), append(more, syscall.SIGTERM, syscall.SIGHUP)...)
}
