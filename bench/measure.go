package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A gate that does not pass, or cannot tell, has still done all its work.
const gateFailed, cannotTell = 3, 4

type cost struct {
	seconds, processorSeconds, heapMB float64
	// failure is shown in the place of the figures.
	failure string
}

// run runs a program within the caps, and samples the heap of the process watch, or its own if that is 0.
func run(watch int, program string, args ...string) (c cost) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &stderr
	start, ended := time.Now(), make(chan error)
	check(command.Start())
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			state := command.ProcessState
			if status := state.ExitCode(); err != nil && status != gateFailed && status != cannotTell && c.failure == "" {
				c.failure = "failed"
				log.Printf("%q: %v: %s", args, err, &stderr)
			}
			c.seconds, c.processorSeconds = time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds()
			return c
		case <-time.After(5 * time.Millisecond):
			c.heapMB = max(c.heapMB, heapMB(cmp.Or(watch, command.Process.Pid)))
		}
		if c.heapMB > *maxMB {
			c.failure = fmt.Sprintf("over %.0f MB", *maxMB)
		} else if time.Since(start) > *maxTime {
			c.failure = fmt.Sprintf("over %.0f s", maxTime.Seconds())
		}
		if c.failure != "" {
			_ = command.Process.Kill() // it may have just ended
		}
	}
}

// heapMB is anonymous memory alone. A mapped file is page cache, which the kernel can take back.
func heapMB(pid int) float64 {
	// A process that has just ended has no such line, and counts as 0.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := bytes.Cut(status, []byte("RssAnon:"))
	var kB float64
	_, _ = fmt.Fscan(bytes.NewReader(line), &kB)
	return kB / 1024
}

// processorSeconds returns the median of three runs of work in this process.
func processorSeconds(work func()) float64 {
	used := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	var spent [3]time.Duration
	for i := range spent {
		runtime.GC()
		before := used()
		work()
		spent[i] = used() - before
	}
	slices.Sort(spent[:])
	return spent[1].Seconds()
}
