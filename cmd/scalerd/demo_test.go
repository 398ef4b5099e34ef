package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestDemoScalesAndServesMetrics(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	log, logged := io.Pipe()
	root := newRootCommand()
	root.SetArgs([]string{"demo", "--listen", "127.0.0.1:0", "--config", "no/such/file"})
	root.SetErr(logged)
	ended := make(chan error, 1)
	go func() {
		ended <- root.ExecuteContext(ctx)
		logged.Close()
	}()

	lines := bufio.NewScanner(log)
	await := func(pattern string) []string {
		for want := regexp.MustCompile(pattern); lines.Scan(); {
			if match := want.FindStringSubmatch(lines.Text()); match != nil {
				return match
			}
		}
		t.Fatalf("the demo ended with %v before it logged %s", <-ended, pattern)
		return nil
	}
	address := await(`listening.*"address": "([^"]+)"`)[1]
	await(`raise_ceiling`)
	go io.Copy(io.Discard, log) //nolint:errcheck // it only keeps the log from blocking

	reply, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if want := `scalerd_group_ceiling_nodes{group="spot"}`; err != nil || !strings.Contains(string(page), want) {
		t.Errorf("/metrics has no %s (%v):\n%s", want, err, page)
	}
	stop()
	if err := <-ended; err != nil {
		t.Errorf("stopping the demo: %v", err)
	}
}
