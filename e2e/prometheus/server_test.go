//go:build e2e

package prometheus

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"scalerd/e2e/rig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// secure writes the files that the documents' examples name, and returns the
// daemon's web config file and the client's file.
func secure(t *testing.T, dir string) (webConfig, httpConfig string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	must(t, err)
	for _, name := range []string{"cert.pem", "ca.pem"} {
		write(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	}
	write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	write(t, dir, "password", "secret\n")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/metrics.md"), 2)
	return write(t, dir, "web.yml", strings.Replace(examples[0][1], "BCRYPT_HASH", string(hash), 1)), write(t, dir, "client.yml", examples[1][1])
}

// server is a Prometheus on the example configuration and the rules as shipped.
type server struct {
	t   *testing.T
	url string
}

func startServer(t *testing.T, r *rig.Rig, bin, dir, target string) server {
	example := strings.NewReplacer("127.0.0.1:9742", target, "15s", "1s").Replace(read(t, configs+"prometheus.yml"))
	example = regexp.MustCompile(`(?m)^    # ( *[a-z_]+:)`).ReplaceAllString(example, "    $1")
	write(t, dir, "alerts.yml", read(t, configs+"alerts.yml"))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	s := server{t, "http://" + free.Addr().String()}

	cmd := exec.Command(filepath.Join(bin, "prometheus"), "--web.listen-address", free.Addr().String(), "--storage.tsdb.path", t.TempDir(),
		"--config.file", write(t, dir, "prometheus.yml", "global: {evaluation_interval: 1s}\n"+example))
	var log strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			t.Log(log.String())
		}
	})
	r.Await("Prometheus to be ready", func() bool {
		reply, err := http.Get(s.url + "/-/ready")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	return s
}

// has reports whether a query returns any series.
func (s server) has(query string) bool {
	s.t.Helper()
	reply, err := http.PostForm(s.url+"/api/v1/query", url.Values{"query": {query}})
	must(s.t, err)
	defer reply.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	must(s.t, json.NewDecoder(reply.Body).Decode(&answer))
	if answer.Error != "" {
		s.t.Fatalf("%s: %s", query, answer.Error)
	}
	return len(answer.Data.Result) > 0
}
