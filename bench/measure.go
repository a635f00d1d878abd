package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

const runs, gateFailed, cannotTell = 5, 3, 4

type cost struct{ seconds, processorSeconds, heapMB float64 }

// busy returns the cost with processor time in the place of elapsed time.
func (c cost) busy() cost { return cost{c.processorSeconds, c.processorSeconds, c.heapMB} }

func (c cost) print(name, ratio string) {
	fmt.Printf("%-44s %8.3f %8.0f  %s\n", name, c.seconds, c.heapMB, ratio)
}

func (c cost) over(base cost, name string) string {
	return fmt.Sprintf("%.2f× %s", c.seconds/base.seconds, name)
}

// measure returns the median time and the peak heap of several runs.
func measure(watch int, program string, args ...string) cost {
	var costs []cost
	peak := 0.0
	for range runs {
		c := once(watch, program, args...)
		costs, peak = append(costs, c), max(peak, c.heapMB)
	}
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.seconds, b.seconds) })
	return cost{costs[runs/2].seconds, costs[runs/2].processorSeconds, peak}
}

// once runs a program, and samples the heap of the process watch, or its own if that is 0.
func once(watch int, program string, args ...string) (c cost) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &stderr
	start, ended := time.Now(), make(chan error)
	check(command.Start())
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			// A gate that fails has still done all its work, and so has a salvage.
			status := command.ProcessState.ExitCode()
			if err != nil && status != gateFailed && (status != cannotTell || !slices.Contains(args, "--salvage")) {
				check(fmt.Errorf("%s %q: %w: %s", program, args, err, stderr.String()))
			}
			c.seconds = time.Since(start).Seconds()
			c.processorSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
			return c
		case <-time.After(5 * time.Millisecond):
			c.heapMB = max(c.heapMB, heapMB(cmp.Or(watch, command.Process.Pid)))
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
