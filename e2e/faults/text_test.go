//go:build e2e

package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unicode"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/gcpapi/gcptest"
	"scalerd/internal/policy"
)

// steering would forge a line of the journal, clear a terminal and reverse what follows.
const steering = "\n<3>ERROR forged\r\x1b[2J\u009b2J\u202e<script>"

func pages(d *rig.Daemon) (text string) {
	for _, path := range []string{"/api/v1/status", "/api/v1/history", "/metrics", "/readyz", "/healthz"} {
		text += d.Get(path)
	}
	return text
}

// terminal returns all that the commands print beside a daemon.
func terminal(r *rig.Rig) (text string) {
	for _, command := range [][]string{{"plan"}, {"plan", "--json"}, {"doctor"}} {
		p := r.Spawn(command...)
		stdout, _ := p.Wait()
		text += stdout + p.Log()
	}
	return text
}

func wantNone(t *testing.T, place, text string, words ...string) {
	t.Helper()
	for line := range strings.Lines(text) {
		for _, word := range words {
			if strings.Contains(line, word) {
				t.Errorf("%s shows %.40q in: %q", place, word, line)
			}
		}
	}
}

func wantOnlyText(t *testing.T, place, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "<3>") || strings.ContainsFunc(line, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%s has the line %q", place, line)
		}
	}
}

// echo refuses every request by quoting it, in a form that both clouds' SDKs read.
type echo struct {
	mu     sync.Mutex
	tokens map[string]bool
}

const principals = "arn:aws:sts::123456789012:assumed-role/ops/alice and bob@example.com"

func (e *echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	e.mu.Lock()
	e.tokens[authorization[strings.LastIndexAny(authorization, "= ")+1:]] = true
	e.mu.Unlock()
	message := fmt.Sprint("echo ", r.Header, " denies ", principals, steering)
	w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
	w.WriteHeader(http.StatusForbidden)
	quoted, _ := json.Marshal(message)
	fmt.Fprintf(w, `{"message":%s,"error":{"code":403,"message":%[1]s}}`, quoted)
}

// readable copies the files that settings name to where the SlurmUser can read them.
func readable(t *testing.T, r *rig.Rig, env []string) []string {
	dir := r.TempDir(lab.Root)
	for i, setting := range env {
		if name, path, _ := strings.Cut(setting, "="); filepath.IsAbs(path) {
			text, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
			env[i] = name + "=" + filepath.Join(dir, name)
		}
	}
	return env
}

func TestACloudThatQuotesTheRequestGivesNoSecretAway(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, steady+"[gce]\nproject = 'project'\nzone = 'us-central1-a'\n[group.hosts]\nprovider = 'gce'\nnodes_per_host = 1\nmax = 1"))
	service := &echo{tokens: map[string]bool{}}
	aws := httptest.NewServer(service)
	t.Cleanup(aws.Close)
	google, env := gcptest.Serve(t, service)
	credentials := filepath.Join(r.TempDir(lab.Root), "credentials") // so that scalerd's environment doesn't tell it the secrets
	must(t, os.WriteFile(credentials, []byte("[default]\naws_access_key_id=dummy\naws_secret_access_key=s3cret-key\naws_session_token=s3cret/token+1==\n"), 0o644))
	r.Env = append(readable(t, r, env), "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+google+"/",
		"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE="+credentials,
		"AWS_ENDPOINT_URL_PCS="+strings.Replace(aws.URL, "//", "//ops:s3cret-password@", 1))
	d := r.Start()
	r.Await("both clouds to refuse", func() bool { return strings.Count(d.AwaitNotice(policy.TopicCloud), "echo map[") == 2 })
	public, printed, log := pages(d), terminal(r), d.Log()

	secrets := []string{"s3cret"}
	service.mu.Lock()
	defer service.mu.Unlock()
	for token := range service.tokens {
		secrets = append(secrets, token)
	}
	wantNone(t, "the HTTP side", public, append(secrets, "123456789012", "alice", "bob@")...)
	for place, text := range map[string]string{"the log": log, "the terminal": printed} {
		wantNone(t, place, text, secrets...)
		wantOnlyText(t, place, text)
		if !strings.Contains(text, principals) {
			t.Errorf("%s doesn't say who was denied", place)
		}
	}
}

func TestAnEndpointsPasswordAndAWebConfigsHashStayOutOfErrors(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, steady))
	hangsUp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(hangsUp.Close)
	for _, password := range []string{"s3cret", "s3cret/unescaped"} {
		r.Env = []string{"AWS_MAX_ATTEMPTS=1", "AWS_ENDPOINT_URL_PCS=" + strings.Replace(hangsUp.URL, "//", "//ops:"+password+"@", 1)}
		d := r.Start("--dry-run")
		d.AwaitNotice(policy.TopicCloud)
		wantNone(t, "scalerd", pages(d)+d.Log()+terminal(r), "s3c")
		d.Kill()
	}

	webConfig := filepath.Join(r.TempDir(lab.Root), "web.yml")
	for _, text := range []string{"basic_auth_users: $2y$10$s3cret\n", "basic_auth_users:\n  alice: $2y$10$s3cret\n", "basic_auth_users:\n  alice:$2y$10$s3cret: [\n"} {
		must(t, os.WriteFile(webConfig, []byte(text), 0o644))
		p := r.Spawn("run", "--listen", "127.0.0.1:0", "--web-config-file", webConfig)
		if _, status := p.Wait(); status != 2 {
			t.Errorf("%q: status %d", text, status)
		}
		wantNone(t, "the error", p.Log(), "$2y$")
	}
}

func TestSlurmsTextStaysTextAndNamesNobody(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	r.Submit("true", "--hold", "-n2", "--job-name=alice"+steering, "--comment=alice"+steering, "--account=alice")
	r.Run("scontrol", "create", "reservation", "reservationname=alice", "starttime=now", "duration=60", "users=nobody", "nodes=od-4", "flags=flex,overlap")
	r.Run("scontrol", "update", "nodename=od-1", "state=power_down_force", "reason=Failed to launch backing instance"+steering, "comment="+steering)
	d := r.Start()
	awaitRead(d)
	d.AwaitCycles(4)
	public, printed := pages(d), terminal(r)

	r.Intercept("scontrol", `case "$*" in *jobs) "$real" "$@"; kill -KILL $$ ;; esac`)
	r.Submit("true", "--hold", "-n3")
	r.Await("a listing of jobs to be killed", func() bool { return strings.Contains(d.Status().Cycle.Error, "killed") })
	public += pages(d)

	r.Intercept("scontrol", "printf %s '"+steering+"' >&2; exit 1")
	r.Await("scontrol's words", func() bool { return strings.Contains(d.Status().Cycle.Error, "forged") })
	wantNone(t, "the HTTP side", public+pages(d), "alice", "nobody", "JobId")
	wantOnlyText(t, "/readyz", d.Get("/readyz"))
	wantOnlyText(t, "the terminal", printed+terminal(r))
	wantOnlyText(t, "the log", d.Log())
	wantNone(t, "a command to Slurm", strings.Join(r.SlurmWrites(), "\n"), "alice", "forged")
}
