package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/metrics"
	"scalerd/internal/web"
)

// daemon is what run and demo share: a controller and its HTTP side.
type daemon struct {
	policy  *config.Policy
	options control.Options

	// The rest is optional.
	listen    string // in place of the policy's address
	webConfig string
	// watch calls changed for each new policy, or failure to load one, until ctx ends.
	watch func(ctx context.Context, running *config.Policy, changed func(*config.Policy, error)) error
}

// serve runs the daemon until ctx ends or a part of it fails.
func (d daemon) serve(ctx context.Context) error {
	log := d.options.Log
	address := cmp.Or(d.listen, d.policy.Daemon.Listen)
	listener, err := net.Listen("tcp", address)
	if errors.As(err, new(*net.AddrError)) {
		return usageError{fmt.Errorf("%w; give --listen a host and port, such as 127.0.0.1:9742", err)}
	} else if err != nil {
		return fmt.Errorf("%w; choose another address with --listen or, for run, with listen in [daemon]", err)
	}
	defer listener.Close()
	controller, err := control.New(ctx, d.policy, d.options)
	if err != nil {
		return err
	}
	var cycles pulse
	cycles.expect(d.policy)
	var history web.History
	handler, err := newHandler(controller, &cycles, &history)
	if err != nil {
		return err
	}

	log.Info("listening", zap.String("address", listener.Addr().String()),
		zap.String("version", version), zap.Bool("dry_run", d.options.DryRun))
	notify(systemd.SdNotifyReady, statusLine("waiting for the first cycle"))

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return web.Serve(ctx, listener, handler, d.webConfig, log) })
	parts.Go(func() error {
		return controller.Run(ctx, func() {
			cycles.beat()
			history.Record(controller.Report())
			notify(systemd.SdNotifyWatchdog, statusLine(summarize(controller.Report())))
		})
	})
	parts.Go(func() error {
		feedWatchdog(ctx, cycles.alive)
		<-ctx.Done()
		notify(systemd.SdNotifyStopping)
		return nil
	})
	if d.watch != nil {
		parts.Go(func() error {
			return d.watch(ctx, d.policy, func(p *config.Policy, err error) {
				notify(systemd.SdNotifyReloading, systemd.SdNotifyMonotonicUsec())
				controller.Reload(ctx, p, err)
				if controller.Report().Reload.Error == "" {
					cycles.expect(p)
				}
				notify(systemd.SdNotifyReady)
			})
		})
	}
	if err := parts.Wait(); err != nil {
		return err
	}
	log.Info("stopped; fences and limits stay as they are")
	return nil
}

func newHandler(controller *control.Controller, cycles *pulse, history *web.History) (http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if err := metrics.Register(registry, version, controller.Report); err != nil {
		return nil, err
	}
	return web.Handler(web.Source{Report: controller.Report, History: history, Metrics: registry, Alive: cycles.alive}), nil
}
