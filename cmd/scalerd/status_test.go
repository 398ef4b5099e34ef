package main

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"scalerd/internal/control"
	"scalerd/internal/policy"
)

const steersATerminal = "\x1b]0;title\a\u009b2J\r\u202e"

func serveReport(w http.ResponseWriter, _ *http.Request) {
	at := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	_ = json.NewEncoder(w).Encode(control.Report{
		Plan:      policy.Plan{Groups: []policy.GroupPlan{{Name: "cpu" + steersATerminal, Mode: "on", Max: 8, Busy: 3}}},
		Cycle:     control.CycleReport{LastSuccess: at, Error: "squeue timed out" + steersATerminal},
		Reload:    control.ReloadReport{LastSuccess: at, Error: "line 3: unknown key" + steersATerminal},
		Decisions: []control.Decision{{At: at, Group: "cpu", Kind: policy.Fence, Reason: "idle", Error: "denied" + steersATerminal}},
	})
}

func askStatus(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"status", "--config", "no/such/file"}, args...))
	root.SetOut(&out)
	if err := root.ExecuteContext(t.Context()); err != nil {
		return "error: " + err.Error()
	}
	return out.String()
}

func savedAs(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStatusFindsTheDaemonThroughARefusedPolicyAndPrintsOnlyText(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(serveReport))
	defer server.Close()
	got := askStatus(t, "--config", savedAs(t, "scalerd.toml", "[daemon]\nlisten = '"+server.Listener.Addr().String()+"'\n[group.cpu\n"))
	for _, want := range []string{"line 3: unknown key", "squeue timed out", "As of Jan 4 12:00:00 UTC", "0-8      3 ", "cpu fence  FAILED: denied"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
	asJSON := askStatus(t, "--url", server.URL, "--json")
	var report control.Report
	if err := json.Unmarshal([]byte(asJSON), &report); err != nil || report.Cycle.Error != "squeue timed out"+steersATerminal {
		t.Errorf("--json: %v in %s", err, asJSON)
	}
	if got += asJSON; strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("control characters in %q", got)
	}
}

func TestStatusSaysWhatItNeedsToReachTheDaemon(t *testing.T) {
	secured := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		serveReport(w, r)
	}))
	defer secured.Close()
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer stranger.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	trust := "tls_config:\n  ca_file: " + savedAs(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secured.Certificate().Raw}))) + "\n"

	for _, c := range []struct{ url, httpConfig, want string }{
		{secured.URL, trust + "basic_auth: {username: ops, password: right}", "GROUP"},
		{secured.URL, trust, "basic_auth"},
		{strings.Replace(secured.URL, "//", "//ops:secret@", 1), trust, "ops:xxxxx@"},
		{secured.URL, trust + "  server_name: elsewhere", "is not trusted"},
		{secured.URL, "password: right", "--http-config-file"},
		{secured.Listener.Addr().String(), "{}", "uses TLS: give --url https://"},
		{strings.Replace(stranger.URL, "http", "https", 1), "{}", "doesn't use TLS"},
		{stranger.URL, "{}", "is not scalerd's report"},
		{gone.URL, "{}", "no scalerd answers at " + gone.URL},
		{"ftp://head", "{}", "--url must look like"},
	} {
		if got := askStatus(t, "--url", c.url, "--http-config-file", savedAs(t, "client.yml", c.httpConfig)); !strings.Contains(got, c.want) {
			t.Errorf("%s with %q: %q is not in %s", c.url, c.httpConfig, c.want, got)
		}
	}
}
