//go:build !linux

package config

// writers sees no open files without inotify, which leaves the settle times.
type writers struct{}

func newWriters() (*writers, error) { return &writers{}, nil }

func (*writers) close() {}

func (*writers) open(string) bool { return false }
