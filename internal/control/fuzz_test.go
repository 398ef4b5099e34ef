package control_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/control"
	"scalerd/internal/sim"
)

// cycleOn runs scalerd on a stored state, and returns the one that it leaves.
func cycleOn(t *testing.T, state []byte) []byte {
	spec := oneGroup(0, 8)
	spec.Groups[0].Name = "spot"
	world := sim.New(spec)
	world.EditFiles(func(f *sim.Files) { f.Current = state })
	c, err := control.New(t.Context(), parse(t, "[group.spot]; max = 8; base_max = 2; price = 1; learn = true; [budget]; per_month = 1000"), world.Options(zap.NewNop()))
	if err != nil {
		if !strings.Contains(err.Error(), "newer scalerd") {
			t.Fatal(err)
		}
		return nil
	}
	for range 3 {
		c.SyncClouds(t.Context())
		if _, err := c.Cycle(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := json.Marshal(c.Report()); err != nil {
			t.Fatal(err)
		}
		world.Advance(time.Minute)
	}
	saved, err := world.Store().Load()
	if err != nil || !json.Valid(saved) || c.Report().Errors.State > 1 {
		t.Fatalf("saved %.200q with %d errors, %v", saved, c.Report().Errors.State, err)
	}
	return saved
}

// FuzzState gives one key another value, in a state that has every key or in one
// that has a learner. scalerd must go on, whether it takes the state or sets it aside.
func FuzzState(f *testing.F) {
	golden, err := os.ReadFile("testdata/state-1.json")
	if err != nil {
		f.Fatal(err)
	}
	key := regexp.MustCompile(`":`)
	for i := range key.FindAll(golden, -1) {
		for _, value := range []string{"null", "-9223372036854775807", "9223372036854775807", "[null]", `{"x":null}`} {
			f.Add(false, uint16(i), value)
		}
		f.Add(true, uint16(i), "null")
	}
	var own []byte
	f.Fuzz(func(t *testing.T, learned bool, which uint16, value string) {
		state := golden
		if learned {
			if own == nil {
				own = cycleOn(t, nil)
			}
			state = own
		}
		keys := key.FindAllIndex(state, -1)
		at := keys[int(which)%len(keys)][1]
		cycleOn(t, slices.Concat(state[:at], []byte(value+`,"was":`), state[at:]))
	})
}
