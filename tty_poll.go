//go:build !linux || poll

package main

// watchWrites has no events to offer here, so watchers poll.
func watchWrites(string) (writes <-chan struct{}, stop func()) { return nil, func() {} }
