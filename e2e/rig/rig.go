//go:build e2e

// Package rig runs the scalerd binary on a real Slurm lab, with the PCS
// stand-in acting on that lab.
package rig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"scalerd/e2e/lab"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
)

const (
	// Interval is the daemon's, unless Options say otherwise.
	Interval = time.Second
	// patience bounds every wait. A job can take 30 s to start on a booted node.
	patience = 100 * time.Second
	cluster  = "lab"
)

// Options describe a rig.
type Options struct {
	// Lab's groups are also the stand-in's, with Count as their ceiling.
	Lab      lab.Options
	Floors   map[string]int
	Spot     []string // the groups that run on Spot
	Interval time.Duration
	// Policy is the policy file without [daemon], [slurm] and [pcs].
	Policy string
	// User runs scalerd; the default is the SlurmUser.
	User *lab.User
	Unknowns
}

// Unknowns are what AWS's documents leave open about PCS and its Slurm.
type Unknowns struct {
	pcstest.Unknowns
	IgnorePowerUp  bool // power_up succeeds and launches nothing
	NoReservations bool
}

// Harshest is the worst PCS on which a ceiling can still be lowered.
func Harshest() Unknowns {
	return Unknowns{IgnorePowerUp: true, Unknowns: pcstest.Unknowns{
		RemoveLowest: true, LowerFloorEndsJobs: true, RestartController: true, OneUpdateAtATime: true,
	}}
}

// Rig is a lab, a stand-in and the files that scalerd needs.
type Rig struct {
	*lab.Lab
	PCS      *pcstest.Server
	StateDir string
	// Env comes after PCS's in scalerd's environment, to point it at other stand-ins.
	Env []string

	t        *testing.T
	dir      string // scalerd's binary, policy, logs and Slurm clients
	user     lab.User
	unknowns Unknowns
	interval time.Duration
	runs     int
}

// New prepares a rig that ends with the test. It doesn't start scalerd.
func New(t *testing.T, o Options) *Rig {
	t.Helper()
	binary := Binary(t)
	r := &Rig{Lab: lab.Start(t, o.Lab), t: t, user: lab.SlurmUser, unknowns: o.Unknowns, interval: cmp.Or(o.Interval, Interval)}
	if o.User != nil {
		r.user = *o.User
	}
	r.dir, r.StateDir = r.TempDir(r.user), r.TempDir(r.user)
	r.must(install(binary, r.path("scalerd")))
	r.linkClients()
	r.SetPolicy(o.Policy)

	cloud := backend{r.Lab}
	c := pcstest.Cluster{Name: cluster, UpdateTakes: time.Second, Backend: cloud, Unknowns: o.Unknowns.Unknowns}
	for _, g := range o.Lab.Groups {
		if g.Joins {
			continue
		}
		floor := o.Floors[g.Name]
		c.Groups = append(c.Groups, pcstest.Group{
			Name: g.Name, Limits: fleet.Limits{Floor: floor, Ceiling: g.Count}, Spot: slices.Contains(o.Spot, g.Name),
		})
		r.must(cloud.set("power_up", g.Nodes()[:floor]))
	}
	r.PCS = pcstest.Start(t, c)
	t.Cleanup(func() {
		if t.Failed() {
			for _, c := range r.PCS.Calls(pcstest.UpdateGroup) {
				t.Logf("%s update of %s to %+v, started: %t", c.At.Format(time.StampMilli), c.Group, c.Limits, c.Started)
			}
			t.Logf("--- writes to Slurm\n%s", r.read("writes.log"))
		}
	})
	return r
}

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *Rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *Rig) write(name, text string, mode os.FileMode) {
	r.t.Helper()
	r.must(renameio.WriteFile(r.path(name), []byte(text), mode, renameio.IgnoreUmask()))
}

// read takes a file that is not there yet for empty.
func (r *Rig) read(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(r.path(name))
	if !errors.Is(err, os.ErrNotExist) {
		r.must(err)
	}
	return string(text)
}

// SetPolicy saves the policy file as an editor does, by renaming a new one over it.
func (r *Rig) SetPolicy(policy string) {
	r.t.Helper()
	const header = "[daemon]\nstate_dir = %q\ninterval = %q\n[slurm]\nbin_dir = %q\ntimeout = \"5s\"\n[pcs]\ncluster = %q\n"
	r.write("scalerd.toml", fmt.Sprintf(header, r.StateDir, r.interval, r.dir, cluster)+policy+"\n", 0o644)
}

// Await fails the test unless the condition comes true.
func (r *Rig) Await(what string, condition func() bool) {
	r.t.Helper()
	r.WaitFor(what, patience, condition)
}

// AwaitLimits waits until the stand-in shows a group ACTIVE with these limits.
func (r *Rig) AwaitLimits(group string, floor, ceiling int) {
	r.t.Helper()
	r.Await(fmt.Sprintf("%s to have floor %d and ceiling %d", group, floor, ceiling), func() bool {
		g := r.PCS.Group(group)
		return g.Status == "ACTIVE" && g.Limits == fleet.Limits{Floor: floor, Ceiling: ceiling}
	})
}

// Updates returns the updates that scalerd has started.
func (r *Rig) Updates() []pcstest.Call {
	return slices.DeleteFunc(r.PCS.Calls(pcstest.UpdateGroup), func(c pcstest.Call) bool { return !c.Started })
}

// Fences returns the names of scalerd's reservations, sorted.
func (r *Rig) Fences() []string {
	r.t.Helper()
	var names []string
	for field := range strings.FieldsSeq(r.Run("scontrol", "-o", "show", "reservations")) {
		if name, ok := strings.CutPrefix(field, "ReservationName="); ok && strings.HasPrefix(name, "scalerd-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// AwaitFences waits until these are all the fences.
func (r *Rig) AwaitFences(names ...string) {
	r.t.Helper()
	r.Await(fmt.Sprint("the fences to be ", names), func() bool { return slices.Equal(r.Fences(), names) })
}
