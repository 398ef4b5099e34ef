package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"
)

// CheckConfig returns an error if Serve would refuse a web config file.
func CheckConfig(configFile string) error {
	if err := toolkit.Validate(configFile); err != nil {
		return fmt.Errorf("web config file %s: %w", configFile, err)
	}
	return nil
}

// Serve answers requests until ctx ends, and closes the listener. configFile,
// if not empty, sets TLS and basic auth in exporter-toolkit's format.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, configFile string, log *zap.Logger) error {
	defer listener.Close()
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()

	// Below warnings the toolkit only repeats the address.
	warnings := slog.New(zapslog.NewHandler(log.WithOptions(zap.IncreaseLevel(zap.WarnLevel)).Core()))
	err := toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &configFile}, warnings)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serve HTTP on %s: %w", listener.Addr(), err)
}
