package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	httpconfig "github.com/prometheus/common/config"
	"github.com/spf13/cobra"

	"scalerd/internal/control"
)

const (
	askTimeout    = 5 * time.Second
	largestReport = 32 << 20
)

var errNoDaemon = errors.New("no scalerd answers")

// daemonClient asks a running daemon for its report.
type daemonClient struct{ url, httpConfig string }

func (c *daemonClient) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.url, "url", "", "the daemon's `address`, such as https://head:9742 (default: the policy's listen)")
	cmd.Flags().StringVar(&c.httpConfig, "http-config-file", "", "a Prometheus HTTP client `file`, with basic_auth or tls_config")
}

// address is --url, or else where a daemon on this host listens.
func (c *daemonClient) address(listen string) (*url.URL, error) {
	if host, port, err := net.SplitHostPort(listen); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		listen = net.JoinHostPort("localhost", port)
	}
	text := cmp.Or(c.url, listen)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, usageError{errors.New("--url must look like http://127.0.0.1:9742 or https://head:9742")}
	}
	return address, nil
}

func (c *daemonClient) client() (*http.Client, error) {
	settings := &httpconfig.HTTPClientConfig{}
	var client *http.Client
	var err error
	if c.httpConfig != "" {
		settings, _, err = httpconfig.LoadHTTPConfigFile(c.httpConfig)
	}
	if err == nil {
		client, err = httpconfig.NewClientFromConfig(*settings, "scalerd")
	}
	if err != nil {
		return nil, usageError{fmt.Errorf("--http-config-file %s: %w", c.httpConfig, err)}
	}
	client.Timeout = askTimeout
	return client, nil
}

// report's request is the same whoever asks, and whatever about.
func (c *daemonClient) report(ctx context.Context, listen string) (*control.Report, error) {
	address, err := c.address(listen)
	if err != nil {
		return nil, err
	}
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.JoinPath("api/v1/status").String(), nil)
	if err != nil {
		return nil, err
	}
	at := address.Redacted()
	reply, err := client.Do(request)
	if err != nil {
		return nil, unreached(at, errors.Unwrap(err))
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, largestReport))
	var report control.Report
	switch {
	case err != nil:
		return nil, unreached(at, err)
	case reply.StatusCode == http.StatusUnauthorized:
		return nil, fmt.Errorf("the daemon at %s wants a valid password: give --http-config-file, with basic_auth in it", at)
	case reply.StatusCode == http.StatusBadRequest && bytes.Contains(body, []byte("HTTPS")):
		return nil, fmt.Errorf("the daemon at %s uses TLS: give --url https://%s, under the name in its certificate", at, address.Host)
	case reply.StatusCode != http.StatusOK || json.Unmarshal(body, &report) != nil || report.Reload.LastSuccess.IsZero():
		return nil, fmt.Errorf("%w at %s: the answer there (HTTP %d) is not scalerd's report", errNoDaemon, at, reply.StatusCode)
	}
	return &report, nil
}

func unreached(at string, err error) error {
	refusal, ok := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("the daemon at %s is not trusted (%s): give --http-config-file, with ca_file or server_name under tls_config", at, oneLine(err.Error()))
	case ok && refusal.Op == "remote error":
		return fmt.Errorf("the daemon at %s refused the connection (%w): give --http-config-file, with cert_file and key_file under tls_config", at, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("the daemon at %s doesn't use TLS: give --url with http://", at)
	}
	return fmt.Errorf("%w at %s (%s)", errNoDaemon, at, oneLine(err.Error()))
}
