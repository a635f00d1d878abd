package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// serving asks one server the questions of kubectl. Each line has the time that the client waited, and the server's processor time.
func serving(dir, store string, audit cost) {
	kubeconfig := filepath.Join(dir, "kubeconfig")
	command := exec.Command(*etcdscope, "serve", "-f", store, "--kubeconfig", kubeconfig)
	check(command.Start())
	defer func() {
		check(command.Process.Signal(os.Interrupt))
		check(command.Wait())
	}()
	server := process(command.Process.Pid)
	ready := server.during(1, func() {
		for start := time.Now(); len(must(filepath.Glob(kubeconfig))) == 0; time.Sleep(5 * time.Millisecond) {
			if time.Since(start) > 10*time.Minute {
				check(fmt.Errorf("serve wrote no %s", kubeconfig))
			}
		}
	})
	ready.print("serve, until ready (one run)", fmt.Sprintf("%s; processor %s", ready.over(audit, "audit"), ready.busy().over(audit.busy(), "audit")))

	config := must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, ctx := must(corev1client.NewForConfig(config)), context.Background()
	pods := must(client.Pods("team-007").List(ctx, metav1.ListOptions{})).Items
	ask := func(name string, times int, accept string, request func() *rest.Request) {
		c := server.during(times, func() {
			body := must(request().SetHeader("Accept", accept).Stream(ctx))
			defer body.Close()
			must(io.Copy(io.Discard, body))
		})
		c.print(name, fmt.Sprintf("%.1f ms; processor %.1f ms", 1000*c.seconds, 1000*c.processorSeconds))
	}
	list := func() *rest.Request { return client.RESTClient().Get().Namespace("team-007").Resource("pods") }
	ask("serve, GET of a Pod", 500, runtime.ContentTypeJSON, func() *rest.Request { return list().Name(pods[0].Name) })
	ask(fmt.Sprintf("serve, a namespace's %d Pods as JSON", len(pods)), 20, runtime.ContentTypeJSON, list)
	ask("serve, those as a table", 20, "application/json;as=Table;v=v1;g=meta.k8s.io", list)

	count := 0
	all := server.during(1, func() {
		for page := (&corev1.PodList{}); count == 0 || page.Continue != ""; count += len(page.Items) {
			page = must(client.Pods("").List(ctx, metav1.ListOptions{Limit: 500, Continue: page.Continue}))
		}
	})
	all.print(fmt.Sprintf("serve, all %d Pods in pages (one run)", count), fmt.Sprintf("processor %.1f s", all.processorSeconds))
}

// process is a running program's id.
type process int

// during repeats work. It returns the median time, and the process's mean processor time and peak heap.
func (p process) during(times int, work func()) (c cost) {
	done, before := make(chan []float64), p.processorSeconds()
	go func() {
		var seconds []float64
		for range times {
			start := time.Now()
			work()
			seconds = append(seconds, time.Since(start).Seconds())
		}
		done <- seconds
	}()
	for {
		c.heapMB = max(c.heapMB, heapMB(int(p)))
		select {
		case seconds := <-done:
			slices.Sort(seconds)
			c.seconds, c.processorSeconds = seconds[times/2], (p.processorSeconds()-before)/float64(times)
			return c
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (p process) processorSeconds() float64 {
	const user, system, ticksPerSecond = 11, 12, 100 // the places are counted after the program's name
	_, stat, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p)))), ") ")
	fields := strings.Fields(stat)
	return float64(must(strconv.Atoi(fields[user]))+must(strconv.Atoi(fields[system]))) / ticksPerSecond
}
