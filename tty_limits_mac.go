//go:build darwin || maclike

package main

// macLimits says that the system lacks what macOS lacks. A process that is blocked
// reading a terminal cannot be seen, a terminal's output brings no event, and a
// session leader cannot give up its terminal.
const macLimits = true

// maxCookedLine is the longest line that a terminal keeps for a program that reads whole lines.
const maxCookedLine = 1023
