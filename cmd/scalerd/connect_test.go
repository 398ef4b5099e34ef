package main

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"scalerd/internal/config"
	"scalerd/internal/fleet/gce/gcetest"
	"scalerd/internal/fleet/gkeaws/gkeawstest"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/fleet/standin"
)

func TestCredentialsAreLookedUpOnlyForTheCloudsNamed(t *testing.T) {
	standin.Setenv(t, slices.Concat(pcstest.Start(t, pcstest.Cluster{}).Env(), gcetest.Start(t, 0).Env, gkeawstest.Start(t, 0).Env))
	const aws, google = "AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS"
	for provider, needs := range map[config.Provider]string{
		config.ProviderEKS: aws, config.ProviderBatch: aws, config.ProviderGCE: google, config.ProviderGKEAWS: google,
	} {
		p, err := config.Load("../../configs/examples/" + string(provider) + ".toml")
		if err != nil {
			t.Fatal(err)
		}
		for broken, want := range map[string]string{aws: "load the AWS settings", google: "find Google Cloud credentials"} {
			t.Run(string(provider)+" with a bad "+broken, func(t *testing.T) {
				t.Setenv(broken, filepath.Join(t.TempDir(), "missing"))
				world, err := connect(t.Context(), p)
				if broken == needs && (err == nil || !strings.Contains(err.Error(), want)) {
					t.Errorf("got %v, want %q", err, want)
				}
				if connected := slices.Collect(maps.Keys(world.Providers)); broken != needs && !slices.Equal(connected, []config.Provider{provider}) {
					t.Errorf("connected to %v: %v", connected, err)
				}
			})
		}
	}
}
