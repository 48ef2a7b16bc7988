package main

func register(opts *options, words []string) error { return usagef("register is not built yet") }
