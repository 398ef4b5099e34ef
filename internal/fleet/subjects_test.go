package fleet_test

import (
	"slices"
	"testing"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/fleet/batch"
	"scalerd/internal/fleet/batch/batchtest"
	"scalerd/internal/fleet/eks"
	"scalerd/internal/fleet/eks/ekstest"
	"scalerd/internal/fleet/gce"
	"scalerd/internal/fleet/gce/gcetest"
	"scalerd/internal/fleet/gkeaws"
	"scalerd/internal/fleet/gkeaws/gkeawstest"
	"scalerd/internal/fleet/pcs"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/fleet/standin"
)

// Every subject has the groups cpu and other, empty, with room for eight nodes.
const (
	cpu, other = "cpu", "other"
	step       = 5 * time.Millisecond // the time that a stand-in takes over a change
)

var upToEight = fleet.Limits{Ceiling: 8}

// subject is a provider on its stand-in.
type subject struct {
	// connect makes a provider with no memory, as a restart does.
	connect func() (fleet.Provider, error)
	// troubleReads and troubleWrites spoil the main call of each kind.
	troubleReads, troubleWrites func(standin.Trouble) (clearTrouble func())
	writes                      func() int

	// These are nil where an update takes effect at once, or can't fail later.
	hold     func() (release func())
	failNext func(cause string)

	actions func() []string // the permissions used, where the stand-in records them
	victims func() []string // machines that the service chose to end, where it can
}

var subjects = map[string]func(*testing.T) subject{
	"pcs":                pcsSubject,
	"asg":                asgSubject,
	"eks":                eksSubject,
	"batch":              batchSubject,
	"gce-on":             gceSubject("ON", "compute.nodeGroups.update"),
	"gce-only-scale-out": gceSubject("ONLY_SCALE_OUT", "compute.nodeGroups.update"),
	"gce-off":            gceSubject("OFF", "compute.nodeGroups.addNodes"),
	"gke-aws":            gkeAWSSubject,
}

func pcsSubject(t *testing.T) subject {
	s := pcstest.Start(t, pcstest.Cluster{Name: "research", UpdateTakes: step, PageSize: 1, Groups: []pcstest.Group{
		{Name: cpu, Limits: upToEight}, {Name: other, Limits: upToEight},
	}})
	s.Setenv()
	trouble := func(operation pcstest.Operation) func(standin.Trouble) func() {
		return func(trouble standin.Trouble) func() {
			return s.Inject(pcstest.Fault{
				Operation: operation, CarryOut: trouble == standin.LostReply, Nonsense: trouble == standin.Nonsense,
				Reply: map[standin.Trouble]*pcstest.Exception{
					standin.Denied: {Type: pcstest.AccessDenied}, standin.Throttled: {Type: pcstest.Throttling},
				}[trouble],
			})
		}
	}
	return subject{
		connect:      func() (fleet.Provider, error) { return pcs.New(t.Context(), config.PCS{Cluster: "research"}) },
		troubleReads: trouble(pcstest.GetGroup), troubleWrites: trouble(pcstest.UpdateGroup),
		writes: func() int { return len(s.Calls(pcstest.UpdateGroup)) },
		hold:   s.HoldUpdates, failNext: func(cause string) { s.FailNextUpdate(cause, "it failed") },
	}
}

var scalingGroups = asgtest.Options{Delay: step, PageSize: 1, Groups: []asgtest.Group{
	{Name: cpu, Limits: upToEight}, {Name: other, Limits: upToEight},
}}

func asgSubject(t *testing.T) subject {
	s := asgtest.Start(t, scalingGroups)
	s.Setenv()
	trouble := func(action string) func(standin.Trouble) func() {
		return func(trouble standin.Trouble) func() {
			return s.Inject(asgtest.Fault{
				Action: action, CarryOut: trouble == standin.LostReply,
				Code: map[standin.Trouble]string{standin.Denied: "AccessDenied", standin.Throttled: "Throttling"}[trouble],
			})
		}
	}
	return subject{
		connect:      func() (fleet.Provider, error) { return asg.New(t.Context(), config.ASG{}) },
		troubleReads: trouble("DescribeAutoScalingGroups"), troubleWrites: trouble("UpdateAutoScalingGroup"),
		writes: func() int { return s.Calls("UpdateAutoScalingGroup") }, victims: s.Victims,
	}
}

// atDesk fills in what every stand-in with a desk has.
func atDesk(d *standin.Desk, env []string, read, write string, s subject) subject {
	standin.Setenv(d.T, env)
	s.troubleReads = func(trouble standin.Trouble) func() { return d.Inject(read, trouble) }
	s.troubleWrites = func(trouble standin.Trouble) func() { return d.Inject(write, trouble) }
	s.writes = func() int { return len(slices.DeleteFunc(d.Actions(), func(a string) bool { return a != write })) }
	s.hold, s.actions = d.Hold, d.Actions
	return s
}

func eksSubject(t *testing.T) subject {
	s := ekstest.Start(t, scalingGroups)
	return atDesk(s.Desk, s.Env, "eks:DescribeNodegroup", "eks:UpdateNodegroupConfig", subject{
		connect:  func() (fleet.Provider, error) { return eks.New(t.Context(), config.EKS{Cluster: ekstest.Cluster}) },
		failNext: s.FailNext, victims: s.Scaling.Victims,
	})
}

// configured gives the subjects' groups their own keys, and one that doesn't exist too.
func configured(keys func(name string) config.ProviderKeys) (groups []config.Group) {
	for _, name := range []string{cpu, other, "missing"} {
		groups = append(groups, config.Group{Name: name, ProviderKeys: keys(name)})
	}
	return groups
}

func batchSubject(t *testing.T) subject {
	s := batchtest.Start(t, step, batchtest.Group{Name: cpu, MaxVCPUs: 32}, batchtest.Group{Name: other, MaxVCPUs: 16, JobVCPUs: 2})
	groups := configured(func(name string) config.ProviderKeys { return config.ProviderKeys{JobQueue: name, JobDefinition: name} })
	return atDesk(s.Desk, s.Env, "batch:DescribeComputeEnvironments", "batch:UpdateComputeEnvironment", subject{
		connect: func() (fleet.Provider, error) { return batch.New(t.Context(), config.Batch{}, groups) },
	})
}

func gceSubject(mode, write string) func(*testing.T) subject {
	return func(t *testing.T) subject {
		s := gcetest.Start(t, step, gcetest.Group{Name: cpu, Mode: mode, Max: 4, VMsPerHost: 2}, gcetest.Group{Name: other, Mode: "ON", Max: 4, VMsPerHost: 2})
		groups := configured(func(string) config.ProviderKeys { return config.ProviderKeys{NodesPerHost: 2} })
		return atDesk(s.Desk, s.Env, "compute.nodeGroups.get", write, subject{
			connect: func() (fleet.Provider, error) {
				return gce.New(t.Context(), config.GCE{Project: gcetest.Project, Zone: gcetest.Zone}, groups)
			},
			failNext: s.FailNext, victims: s.Lost,
		})
	}
}

func gkeAWSSubject(t *testing.T) subject {
	s := gkeawstest.Start(t, step, gkeawstest.Pool{Name: cpu, Limits: upToEight}, gkeawstest.Pool{Name: other, Limits: upToEight})
	return atDesk(s.Desk, s.Env, "gkemulticloud.awsNodePools.get", "gkemulticloud.awsNodePools.update", subject{
		connect: func() (fleet.Provider, error) {
			return gkeaws.New(t.Context(), config.GKEAWS{Project: gkeawstest.Project, Location: gkeawstest.Location, Cluster: gkeawstest.Cluster})
		},
		failNext: s.FailNext,
	})
}
