// Package gcptest serves a stand-in for a Google service, and the sign-in before it.
package gcptest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var dummyKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Serve runs a service over TLS until the test ends. It returns its URL, and
// the settings that give a client a dummy account and trust in the server. With
// those a client has no cause to ask a metadata server, and would ask this one.
func Serve(t testing.TB, service http.Handler) (url string, env []string) {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"dummy-access-token","token_type":"Bearer","expires_in":3600}`) // the caller may have gone
		case !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "):
			t.Errorf("%s came without credentials", r.URL.Path)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			service.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	key, err := dummyKey()
	if err != nil {
		t.Fatal(err)
	}
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "dummy@example.invalid", "token_uri": server.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	if err != nil {
		t.Fatal(err)
	}
	return server.URL, []string{
		"GOOGLE_APPLICATION_CREDENTIALS=" + write(t, account),
		"SSL_CERT_FILE=" + write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"GCE_METADATA_HOST=" + server.Listener.Addr().String(),
		"GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED=false",
		"GOOGLE_API_USE_CLIENT_CERTIFICATE=false",
	}
}

func write(t testing.TB, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dummy")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
