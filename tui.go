package main

func runTUI(opts *options, words []string) error { return usagef("the TUI is not built yet") }
