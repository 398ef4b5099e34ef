//go:build e2e

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"scalerd/internal/control"
	"scalerd/internal/fleet/pcs/pcstest"
)

const (
	scrapers      = 8
	scrapesSecond = 1000
	scrapeCycles  = 5 // with scrapes, and without
)

type daemon struct {
	site    *site
	url     string
	process procfs.Proc
	client  *http.Client
}

func (s *site) startDaemon(b testing.TB) *daemon {
	log, err := os.Create(filepath.Join(s.dir, "scalerd.log"))
	must(b, err)
	defer log.Close()
	cmd := s.command("run")
	cmd.Stderr, cmd.SysProcAttr.Pdeathsig = log, syscall.SIGKILL
	must(b, cmd.Start())
	b.Cleanup(func() {
		must(b, cmd.Process.Kill())
		_ = cmd.Wait() // it says that the process was killed
	})
	d := &daemon{site: s, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: scrapers}, Timeout: time.Minute}}
	d.process, err = procfs.NewProc(cmd.Process.Pid)
	must(b, err)
	s.WaitFor("scalerd to listen", time.Minute, func() bool {
		text, _ := os.ReadFile(log.Name())
		d.url = "http://" + string(regexp.MustCompile(`127\.0\.0\.1:\d+`).Find(text))
		return d.url != "http://"
	})
	d.cycles(b, 2)
	return d
}

// get asks for gzip, as Prometheus and browsers do, and doesn't spend the time to unpack it.
func (d *daemon) get(path string) error {
	request, err := http.NewRequest(http.MethodGet, d.url+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return err
}

func (d *daemon) lastCycle(b testing.TB) control.CycleReport {
	response, err := d.client.Get(d.url + "/api/v1/status")
	must(b, err)
	defer response.Body.Close()
	var report control.Report
	must(b, json.NewDecoder(response.Body).Decode(&report))
	if report.Cycle.Error != "" {
		b.Fatal(report.Cycle.Error)
	}
	return report.Cycle
}

// cycles waits for n more, and returns their median duration.
func (d *daemon) cycles(b testing.TB, n int) time.Duration {
	var took []time.Duration
	deadline := time.Now().Add(time.Duration(n) * time.Minute)
	for seen := d.lastCycle(b).Count; len(took) < n; time.Sleep(100 * time.Millisecond) {
		if cycle := d.lastCycle(b); cycle.Count > seen {
			seen, took = cycle.Count, append(took, cycle.Duration)
		} else if time.Now().After(deadline) {
			b.Fatal("the cycles have stopped")
		}
	}
	return median(took)
}

func (d *daemon) benchmarkEndpoint(b *testing.B, path string) {
	const requests = 100
	var took []time.Duration
	for b.Loop() {
		for range requests {
			began := time.Now()
			must(b, d.get(path))
			took = append(took, time.Since(began))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(median(took)), "ms")
}

type calls struct{ slurm, cloud int }

// calls counts the reads that the controller and the stand-in have answered.
func (s *site) calls(b testing.TB) calls {
	c := calls{cloud: len(s.pcs.Calls(pcstest.GetGroup))}
	for _, match := range regexp.MustCompile(`REQUEST_\w+_INFO .* count:(\d+)`).FindAllStringSubmatch(s.Run("sdiag"), -1) {
		n, err := strconv.Atoi(match[1])
		must(b, err)
		c.slurm += n
	}
	return c
}

// benchmarkScrapes times cycles in quiet and then under scrapes, once whatever b.N is.
func (d *daemon) benchmarkScrapes(b *testing.B) {
	var quiet, loaded time.Duration
	var rate float64
	var before, between, after calls
	once := sync.OnceFunc(func() {
		d.cycles(b, 1)
		before = d.site.calls(b)
		quiet = d.cycles(b, scrapeCycles)
		between = d.site.calls(b)
		rate = d.scrapeDuring(b, func() { loaded = d.cycles(b, scrapeCycles) })
		after = d.site.calls(b)
	})
	for b.Loop() {
		once()
	}
	status, err := d.process.NewStatus()
	must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(quiet), "cycle-ms")
	b.ReportMetric(milliseconds(loaded), "scraped-cycle-ms")
	b.ReportMetric(float64(between.slurm-before.slurm), "slurm-calls")
	b.ReportMetric(float64(after.slurm-between.slurm), "scraped-slurm-calls")
	b.ReportMetric(float64(between.cloud-before.cloud), "cloud-calls")
	b.ReportMetric(float64(after.cloud-between.cloud), "scraped-cloud-calls")
	b.ReportMetric(rate, "scrapes/s")
	b.ReportMetric(float64(status.VmHWM)/megabyte, "peak-MB")
}

// scrapeDuring returns how many scrapes a second were answered.
func (d *daemon) scrapeDuring(b *testing.B, work func()) float64 {
	var answered atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	began := time.Now()
	for first := range scrapers {
		running.Go(func() {
			for n := first; !stop.Load(); n += scrapers {
				time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / scrapesSecond)))
				if err := d.get("/metrics"); err != nil {
					b.Error(err)
					return
				}
				answered.Add(1)
			}
		})
	}
	work()
	return float64(answered.Load()) / time.Since(began).Seconds()
}
