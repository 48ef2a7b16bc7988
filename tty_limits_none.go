//go:build !darwin && !maclike

package main

// tty_limits_mac.go describes these.
const (
	macLimits     = false
	maxCookedLine = 4095
)
