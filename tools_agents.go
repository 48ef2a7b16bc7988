package main

func agentTools() []*tool { return group("agents") }

// agentProcess runs one of the processes that an agent needs beside it.
func agentProcess(opts *options, words []string) error { return usagef("agents are not built yet") }
