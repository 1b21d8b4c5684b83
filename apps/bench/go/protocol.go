package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
)

// job and report mirror src/contenders/protocol.ts.
type job struct {
	Work        string
	Kind        string
	Namespace   string
	Count       int64
	Reads       int
	WarmUp      int64
	Concurrency int
	LastVersion string
	Name        string
}

type report map[string]any

func tell(event string, fields report) {
	fields["event"] = event
	check(json.NewEncoder(os.Stdout).Encode(fields))
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func usage() (used syscall.Rusage) {
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return used
}

func cpuMicros() int64 {
	used := usage()
	return (used.Utime.Nano() + used.Stime.Nano()) / 1000
}

// On Linux, getrusage would count the memory of the parent that forked this process.
func peakBytes() int64 {
	if runtime.GOOS != "linux" {
		return usage().Maxrss
	}
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))
	return must(strconv.ParseInt(string(found[1]), 10, 64)) * 1024
}
