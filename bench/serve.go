package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// serveLoad keeps watches with initial events, lists and pages going at once, on objects of 200 KB.
func serveLoad(dir, store string) string {
	const watches, lists = 50, 20
	duration := *maxTime * 2 / 3
	kubeconfig := filepath.Join(dir, "kubeconfig")
	server := exec.Command(*etcdscope, "serve", "-f", store, "--kubeconfig", kubeconfig)
	check(server.Start())
	defer func() {
		check(server.Process.Kill())
		_ = server.Wait() // it was killed
	}()
	for start := time.Now(); len(must(filepath.Glob(kubeconfig))) == 0 && time.Since(start) < *maxTime; {
		time.Sleep(5 * time.Millisecond)
	}
	config := must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	client := must(rest.HTTPClientFor(config))
	ctx, cancel := context.WithTimeout(context.Background(), duration)
	defer cancel()
	var clients sync.WaitGroup
	var received, failed atomic.Int64
	for i := range watches + lists {
		query := "?watch=true"
		if i < lists {
			query = []string{"", "?limit=500"}[i%2]
		}
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/apis/g0.bench.example.com/v1/k0s"+query, nil))
		clients.Go(func() {
			for ctx.Err() == nil {
				size, ok := download(client, request)
				if received.Add(size); !ok && ctx.Err() == nil {
					failed.Add(1)
				}
			}
		})
	}
	peak := 0.0
	for ; ctx.Err() == nil && peak < *maxMB; time.Sleep(5 * time.Millisecond) {
		peak = max(peak, heapMB(server.Process.Pid))
	}
	cancel()
	clients.Wait()
	return fmt.Sprintf("`serve` takes %.0f MB with %d watches and %d lists at once, on objects of 200 KB. In %.0f s it sends %d MB, and %d requests fail.",
		peak, watches, lists, duration.Seconds(), received.Load()/1e6, failed.Load())
}

func download(client *http.Client, request *http.Request) (size int64, ok bool) {
	response, err := client.Do(request)
	if err != nil {
		return 0, false
	}
	defer response.Body.Close()
	size, err = io.Copy(io.Discard, response.Body)
	return size, err == nil && response.StatusCode == http.StatusOK
}
