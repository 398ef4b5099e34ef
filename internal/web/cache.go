package web

import (
	"bytes"
	"maps"
	"net/http"
	"sync"
	"time"

	"scalerd/internal/control"
)

const (
	// replyLasts bounds the age of what a reply holds besides the report.
	replyLasts = time.Second
	maxReplies = 8
)

// replyCache renders a reply once for each report, and one at a time, so that
// no number of scrapes takes the CPU from the cycle.
type replyCache struct {
	report func() *control.Report
	render http.Handler

	mu      sync.Mutex
	of      *control.Report
	since   time.Time
	replies map[variant]*reply
}

// variant is all of a request that a reply depends on.
type variant struct{ query, format, encoding string }

type reply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }

func (c *replyCache) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := c.replyTo(r)
	maps.Copy(w.Header(), reply.header.Clone())
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.Bytes()) // fails only when the client has left
}

func (c *replyCache) replyTo(r *http.Request) *reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	if report := c.report(); report != c.of || time.Since(c.since) >= replyLasts || len(c.replies) > maxReplies {
		c.of, c.since, c.replies = report, time.Now(), map[variant]*reply{}
	}
	v := variant{r.URL.RawQuery, r.Header.Get("Accept"), r.Header.Get("Accept-Encoding")}
	if c.replies[v] == nil {
		rendered := &reply{header: http.Header{}, status: http.StatusOK}
		c.render.ServeHTTP(rendered, r)
		c.replies[v] = rendered
	}
	return c.replies[v]
}
