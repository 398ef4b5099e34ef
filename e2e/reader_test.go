//go:build e2e

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"scalerd/e2e/lab"
	"scalerd/internal/cluster"
	"scalerd/internal/hostlist"
	"scalerd/internal/nodeset"
	"scalerd/internal/slurm"
)

var captureFixtures = flag.Bool("capture", false, "rewrite internal/slurm/testdata from the reader's lab")

// reader is a lab and a client of it.
type reader struct {
	*lab.Lab
	t      *testing.T
	client *slurm.Client
}

func readEveryVersion(t *testing.T, o lab.Options, test func(*testing.T, reader)) {
	t.Parallel()
	for _, version := range lab.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			o := o
			o.Version = version
			l := lab.Start(t, o)
			test(t, reader{l, t, slurm.New(l.BinDir, time.Minute)})
		})
	}
}

func (r reader) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r reader) read() *cluster.Snapshot {
	r.t.Helper()
	s, err := r.client.Read(r.t.Context())
	r.must(err)
	return s
}

func (r reader) readUntil(what string, done func(*cluster.Snapshot) bool) (s *cluster.Snapshot) {
	r.t.Helper()
	r.WaitFor(what, time.Minute, func() bool { s = r.read(); return done(s) })
	return s
}

func (r reader) wantNodes(s *cluster.Snapshot, what string, set nodeset.Set, want string) {
	r.t.Helper()
	if got := hostlist.Compress(s.Names(set)); got != want {
		r.t.Errorf("%s = %q, want %q", what, got, want)
	}
}

// The queue of TestReaderSeesRequestsAndStates. internal/slurm's tests say what each job must be read as.
var readerJobs = []string{
	1:  "-p run -w c-1 -n3 --no-requeue",
	2:  "-p run -C g --gpus=a10:3",
	3:  "-p run -C slow --gpus=1",
	4:  "-c4 --mem=3G -t 90",
	5:  "--mem-per-cpu=1536 --exclusive",
	6:  "--mem=1536 --exclusive",
	7:  "-n12",
	8:  "-N1 -n12",
	9:  "-N2-4 --mem-per-cpu=2G -C c|g",
	10: "-n12 --ntasks-per-node=4 -c2",
	11: "-N2 --mincpus=6 --mem=0",
	12: "-w c-[2-3] -x c-5 -N2",
	13: "-p gpu --gpus=12",
	14: "-p gpu --gpus=a10:6 --mem-per-gpu=8G --cpus-per-gpu=2",
	15: "-p gpu -n4 --gpus-per-task=1 -c2",
	16: "-p gpu -N2 --gres=gpu,fpga:1K",
	17: "-p gpu --gpus-per-socket=1 --sockets-per-node=2",
	18: "-p gpu -n8 --ntasks-per-gpu=2",
	19: "-p gpu -n4 --threads-per-core=1",
	20: "-p batch,gpu -c2 -a 0-900:3%5",
	21: "-c2 : -p gpu --gres=gpu:1",
}

func TestReaderSeesRequestsAndStates(t *testing.T) {
	options := lab.Options{
		QuickStart: true, SuspendTimeout: 5 * time.Minute, ResumeTimeout: 5 * time.Minute,
		Groups: []lab.Group{
			{Name: "c", Count: 10, CPUs: 16, Memory: 65536, Partitions: []string{"batch", "run"}},
			{
				Name: "g", Count: 3, CPUs: 16, Memory: 65536, GRES: "gpu:a10:4,fpga:2K", Partitions: []string{"gpu", "run"},
				Conf: "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2",
			},
			{Name: "slow", Count: 1, GRES: "gpu:2", Boot: lab.Boot{Never: true}, Partitions: []string{"run"}},
		},
		Partitions: map[string]string{"batch": "State=DOWN", "gpu": "State=DOWN SuspendTime=777 PriorityTier=2"},
		Conf: []string{
			"NodeName=later-[1-2] State=FUTURE CPUs=2 Features=later",
			"NodeName=lone State=CLOUD",
			"NodeSet=spare Feature=later",
			"PartitionName=whole Nodes=spare Hidden=YES OverSubscribe=EXCLUSIVE MaxNodes=2 MaxTime=1-02:00:00",
			"SuspendExcNodes=c-[1-4]:1,c-10",
			"SuspendExcParts=whole",
		},
	}
	readEveryVersion(t, options, func(t *testing.T, r reader) {
		for _, options := range readerJobs[1:] {
			r.Submit("sleep 600", strings.Fields(options)...)
		}
		const forged = "a=b|@ State=DOWN\n\nNodeName=c-1 CoresPerSocket=1\n   State=DOWN\n\nReservationName=scalerd-x StartTime=1\nJobId=7 NumNodes=9-9\n"
		r.Submit("true", "-n2", "-J", forged+"\xff", "--comment", forged+" NtasksPerTRES=1", "-A", forged, "--qos", forged)
		r.Run("scontrol", "update", "nodename=c-6", "state=drain", "reason=disk=bad\nState=IDLE", "comment="+forged, "extra="+forged)
		r.Run("scontrol", "update", "nodename=lone", "comment="+forged+"\nNodeName=phantom \n   State=IDLE\n")
		r.Run("scontrol", "update", "nodename=c-7", "state=down", "reason=broken")
		r.Run("scontrol", "create", "reservation", "reservationname=repair", "starttime=now+3600", "duration=60", "flags=maint", "users=root", "nodes=c-9")
		if r.Version() != lab.V2205 {
			r.Run("scontrol", "update", "reservationname=repair", "comment="+forged)
			r.Run("scontrol", "update", "nodename=c-6", "instanceid=i-0123")
		}
		if r.Version() == lab.V2411 { // later releases take these for lists
			r.Run("scontrol", "update", "nodename=c-5", "instanceid="+forged, "instancetype="+forged)
		}
		r.Run("scontrol", "update", "nodename=c-4", "availablefeatures=c,x\n\nNodeName=c-2")
		r.must(r.client.CreateFence(t.Context(), "scalerd-c-shrink", []string{"c-8", "c-10"}, time.Now().Add(time.Hour)))
		r.must(r.client.Command(t.Context(), cluster.PowerUp, []string{"c-2", "c-3", "c-8"}))
		r.readUntil("nodes to boot", func(s *cluster.Snapshot) bool { return s.States.Up.Len() == 5 })
		r.must(r.client.Command(t.Context(), cluster.PowerDown, []string{"c-8"}))
		r.WaitFor("jobs to start and a node to stop", time.Minute, func() bool {
			return r.Job(1).State == "RUNNING" && r.Job(2).State == "RUNNING" && strings.Contains(r.NodeState("c-8"), "POWERING_DOWN")
		})
		r.Run("scontrol", "suspend", "1")

		s := r.read()
		r.wantNodes(s, "Up", s.States.Up, "c-[1-3],g-1")
		r.wantNodes(s, "Booting", s.States.Booting, "slow-1")
		r.wantNodes(s, "Stopping", s.States.Stopping, "c-8")
		r.wantNodes(s, "Off", s.States.Off, "c-[4-7,9-10],g-[2-3],lone")
		r.wantNodes(s, "Future", s.States.Future, "later-[1-2]")
		r.wantNodes(s, "Busy", s.States.Busy, "c-1,g-1,slow-1")
		r.wantNodes(s, "Down", s.States.Down, "c-7")
		r.wantNodes(s, "Drained", s.States.Drained.Minus(s.States.Stopping), "c-6")
		r.wantNodes(s, "Exempt", s.States.Exempt, "c-[2,10],later-[1-2]")
		if n := s.Nodes[5]; n.Comment != forged || n.Reason != "disk=bad\nState=IDLE" {
			t.Errorf("c-6 has the comment %q and the reason %q", n.Comment, n.Reason)
		}
		if got := requestsByJob(s)[23]; len(got.GRES) > 0 || got.MaxNodes == 1 {
			t.Errorf("the job whose texts imitate records asks for %+v", got)
		}
		if used := s.Nodes[16].UsedGRES; !slices.Equal(used, []cluster.GRES{{Name: "gpu", Count: 1}}) {
			t.Errorf("a job bound to the booting node uses %v, want one gpu", used)
		}
		if len(s.Pending) != 20 || len(s.Running) != 3 || len(s.Reservations) != 2 || s.Unreadable != 0 {
			t.Errorf("got %d pending, %d running and %d unreadable jobs, and %d reservations; want 20, 3, 0 and 2",
				len(s.Pending), len(s.Running), s.Unreadable, len(s.Reservations))
		}

		fixtures := "../internal/slurm/testdata/" + r.Version().String()
		if *captureFixtures {
			r.capture(fixtures)
		}
		recorded, err := slurm.New(r.replay(fixtures), time.Minute).Read(t.Context())
		r.must(err)
		if diff := cmp.Diff(requestsByJob(recorded), requestsByJob(s)); diff != "" {
			t.Errorf("requests differ from the fixtures that the unit tests check:\n%s", diff)
		}
	})
}

func requestsByJob(s *cluster.Snapshot) map[uint32]cluster.Request {
	requests := map[uint32]cluster.Request{}
	for _, job := range s.Pending {
		requests[job.ID] = *job.Request
	}
	return requests
}

// wrapClients makes clients that run a script, in which $name is the call's fixture.
func (r reader) wrapClients(script string) string {
	const head = `#!/bin/bash
name=${0##*/}
[[ $name != scontrol ]] || name=${*: -1}
`
	dir := r.TempDir(lab.Root)
	for _, client := range []string{"scontrol", "squeue"} {
		r.must(os.WriteFile(filepath.Join(dir, client), []byte(head+script), 0o755))
	}
	return dir
}

func (r reader) capture(fixtures string) {
	raw := r.TempDir(lab.Root)
	_, err := slurm.New(r.wrapClients(r.BinDir+`/${0##*/} "$@" | tee `+raw+`/$name.txt`), time.Minute).Read(r.t.Context())
	r.must(errors.Join(err, os.MkdirAll(fixtures, 0o755)))
	files, _ := filepath.Glob(raw + "/*.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		r.must(err)
		for pattern, neutral := range map[string]string{
			`@[A-Z2-7]{7}`:                   "@MARKMAR",
			regexp.QuoteMeta(r.Dir):          "/lab",
			` OS=.*?( +RealMemory=|\n)`:      " OS=Linux 6.1.0 #1 SMP State=DOWN${1}",
			`(PluginDir += |SubmitLine=)\S+`: "${1}/slurm",
			`(AllocNode:Sid=|\) at )[^: ]+`:  "${1}head",
		} {
			text = regexp.MustCompile(pattern).ReplaceAll(text, []byte(neutral))
		}
		r.must(os.WriteFile(filepath.Join(fixtures, filepath.Base(file)), text, 0o644))
	}
}

func (r reader) replay(fixtures string) string {
	return r.wrapClients(`[[ $*$SQUEUE_FORMAT2$SLURM_TIME_FORMAT =~ @[A-Z2-7]{7} ]]
exec sed "s/@MARKMAR/$BASH_REMATCH/g" ` + fixtures + `/$name.txt`)
}

func TestReaderFencesLeaveJobsAlone(t *testing.T) {
	options := lab.Options{Groups: []lab.Group{{Name: "n", Count: 3, Boot: lab.Boot{Never: true}}}}
	readEveryVersion(t, options, func(t *testing.T, r reader) {
		const name = "scalerd-n-max"
		ctx := t.Context()
		wantFence := func(nodes string, until time.Time) {
			t.Helper()
			s := r.read()
			if len(s.Reservations) != 1 || !s.Reservations[0].Active || s.Reservations[0].End.Unix() != until.Unix() {
				t.Fatalf("reservations = %+v, want one that is active until %v", s.Reservations, until)
			}
			r.wantNodes(s, "the fence", s.Reservations[0].Nodes, nodes)
		}
		bound := r.Submit("true", "--exclusive", "-w", "n-1", "--no-requeue")
		r.WaitFor("a job to be bound", time.Minute, func() bool { return r.Job(bound).State == "CONFIGURING" })

		until := time.Now().Add(30 * 24 * time.Hour)
		r.must(r.client.CreateFence(ctx, name, []string{"n-2", "n-3"}, until))
		wantFence("n-[2-3]", until)
		until = time.Now().Add(10 * time.Minute)
		r.must(r.client.UpdateFence(ctx, name, []string{"n-1", "n-2"}, until))
		wantFence("n-[1-2]", until)

		r.must(r.client.UpdateFence(ctx, name, []string{"n-1"}, time.Now().Add(5*time.Second)))
		r.readUntil("the fence to lapse", func(s *cluster.Snapshot) bool { return len(s.Reservations) == 0 || !s.Reservations[0].Active })
		r.must(r.client.CreateFence(ctx, name, []string{"n-1", "n-2", "n-3"}, until))
		wantFence("n-[1-3]", until)

		queued := r.Submit("true")
		r.WaitFor("Slurm to pass over a job", time.Minute, func() bool { return r.Job(queued).Reason != "None" })
		if names, err := r.client.Fences(ctx); err != nil || !slices.Equal(names, []string{name}) || r.Job(queued).State != "PENDING" {
			t.Errorf("Fences() = %v, %v, with the job %+v", names, err, r.Job(queued))
		}
		r.must(r.client.LiftFence(ctx, name))
		r.must(r.client.LiftFence(ctx, name))
		r.WaitFor("the queued job to get a node", time.Minute, func() bool { return r.Job(queued).State == "CONFIGURING" })
		if job := r.Job(bound); job.State != "CONFIGURING" {
			t.Errorf("the job under the fence is %s", job.State)
		}
	})
}

func TestReaderMovesAJobOffABootAndRestoresANodeThatMissedIt(t *testing.T) {
	options := lab.Options{ResumeTimeout: 15 * time.Second, Groups: []lab.Group{{Name: "n", Count: 2, Boot: lab.Boot{Never: true}}}}
	readEveryVersion(t, options, func(t *testing.T, r reader) {
		ctx := t.Context()
		bound := func(s *cluster.Snapshot) bool { return len(s.Running) == 1 && s.Running[0].Configuring }
		r.Submit("true", "--exclusive", "--requeue")
		s := r.readUntil("a job to be bound", bound)
		first, job := s.Running[0].Nodes[0], s.Running[0].ID
		r.must(r.client.Command(ctx, cluster.Evict, []string{s.Nodes[first].Name}))
		s = r.readUntil("the job to be requeued", func(s *cluster.Snapshot) bool { return len(s.Pending) == 1 })
		if n := s.Nodes[first]; s.Pending[0].Restarts != 1 || n.Reason != cluster.EvictReason || time.Since(n.ReasonAt) > time.Minute {
			t.Errorf("got the job %+v and the node %+v", s.Pending[0], n)
		}
		r.must(r.client.Expedite(ctx, []uint32{job}))
		second := r.readUntil("the job to be bound again", bound).Running[0].Nodes[0]
		r.must(r.client.Expedite(ctx, []uint32{job, job + 100}))
		r.must(r.client.Command(ctx, cluster.Undrain, []string{s.Nodes[first].Name}))
		s = r.readUntil("a missed boot", func(s *cluster.Snapshot) bool { return s.States.Down.Has(second) })
		if second == first || s.States.Drained.Has(first) || s.Nodes[second].Reason != cluster.MissedBootReason {
			t.Errorf("got the nodes %+v, with %v drained", s.Nodes, s.Names(s.States.Drained))
		}
		r.must(r.client.Command(ctx, cluster.Restore, []string{s.Nodes[second].Name}))
		r.readUntil("the node to be back", func(s *cluster.Snapshot) bool { return !s.States.Down.Has(second) })
	})
}

func TestReaderFencesMoreNodesThanOneArgumentHolds(t *testing.T) {
	t.Parallel()
	var nodes, conf []string
	for i := range 2600 {
		nodes = append(nodes, fmt.Sprintf("rack%d-%s", i, strings.Repeat("x", 50)))
		conf = append(conf, "NodeName="+nodes[i]+" State=CLOUD NodeAddr=127.0.0.1")
	}
	l := lab.Start(t, lab.Options{Groups: []lab.Group{{Name: "n", Count: 1}}, Conf: conf})
	r := reader{l, t, slurm.New(l.BinDir, time.Minute)}
	wantFence := func(want []string) {
		t.Helper()
		s := r.read()
		if got := s.Names(s.Reservations[0].Nodes); !slices.Equal(got, want) {
			t.Errorf("the fence holds %d nodes, want these %d: %s to %s", len(got), len(want), want[0], want[len(want)-1])
		}
	}
	until := time.Now().Add(time.Hour)
	r.must(r.client.CreateFence(t.Context(), "scalerd-rack-max", nodes[:2500], until))
	wantFence(nodes[:2500])
	r.must(r.client.UpdateFence(t.Context(), "scalerd-rack-max", nodes[50:], until))
	wantFence(nodes[50:])
}

func TestReaderSeesSettings(t *testing.T) {
	options := lab.Options{
		Groups: []lab.Group{{Name: "n", Count: 2, Conf: "ThreadsPerCore=2 MemSpecLimit=384"}},
		Conf:   []string{"SuspendTime=INFINITE", "SelectTypeParameters=CR_Core"},
	}
	readEveryVersion(t, options, func(t *testing.T, r reader) {
		s := r.read()
		want := cluster.Settings{
			Version: s.Settings.Version, SlurmUser: lab.SlurmUser.Name, Admin: true,
			ResumeTimeout: 2 * time.Minute, SuspendTimeout: 2 * time.Second, SlurmdTimeout: 5 * time.Minute, WholeCores: true,
			MaxNodeCount: 2, // unset, it is the number of nodes
		}
		if s.Settings != want || !strings.HasPrefix(want.Version, r.Version().String()) {
			t.Errorf("got %+v, want %+v", s.Settings, want)
		}
		if n := s.Nodes[0]; n.SuspendTime != 0 || n.Shape.Memory != 16000 {
			t.Errorf("n-1 has %d MiB and suspends after %v, want 16000 and never", n.Shape.Memory, n.SuspendTime)
		}
		if r.Version() != lab.V2205 {
			r.must(r.Reconfigure("SuspendExcStates=down,planned"))
			r.Run("scontrol", "update", "nodename=n-2", "state=down", "reason=broken")
			s = r.read()
			r.wantNodes(s, "Exempt", s.States.Exempt, "n-2")
		}
	})
}

// readAsVariable makes the test program read a lab and exit, so that it can be run as another user.
const readAsVariable = "SCALERD_TEST_READ"

func init() {
	binDir := os.Getenv(readAsVariable)
	if binDir == "" {
		return
	}
	client := slurm.New(binDir, time.Minute)
	s, err := client.Read(context.Background())
	switch {
	case errors.Is(err, slurm.ErrHidden):
		fmt.Println("hidden:", err)
	case err != nil:
		fmt.Println(err)
	default:
		fence := client.CreateFence(context.Background(), "scalerd-n-max", []string{"n-1"}, time.Now().Add(time.Hour))
		power := client.Command(context.Background(), cluster.PowerUp, []string{"n-1"})
		fmt.Printf("admin=%t jobs=%d done=%t denied=%t %v", s.Settings.Admin, len(s.Pending), fence == nil && power == nil,
			errors.Is(fence, slurm.ErrDenied) && errors.Is(power, slurm.ErrDenied), errors.Join(fence, power))
	}
	os.Exit(0)
}

func TestReaderKnowsItsRights(t *testing.T) {
	options := lab.Options{Groups: []lab.Group{{Name: "n", Count: 2, Boot: lab.Boot{Never: true}}}}
	readEveryVersion(t, options, func(t *testing.T, r reader) {
		self, err := os.ReadFile("/proc/self/exe")
		program := r.TempDir(lab.Root) + "/read"
		r.must(errors.Join(err, os.WriteFile(program, self, 0o755)))
		want := func(user lab.User, text string) {
			t.Helper()
			// The shell waits out the moment in which another test's child still has the program open for writing.
			out, err := r.Try(user, "/bin/sh", "-c", `for _ in 1 2 3; do `+readAsVariable+`="$1" "$0" && exit; sleep 1; done`, program, r.BinDir)
			if err != nil || !strings.Contains(out, text) {
				t.Errorf("as %s: %q, %v; want %q", user.Name, out, err, text)
			}
		}
		r.Run("sbatch", "--hold", "--wrap=true")
		want(lab.Ordinary, "admin=false jobs=1 done=false denied=true")
		want(lab.SlurmUser, "admin=true jobs=1 done=true")

		r.must(r.Reconfigure("PrivateData=cloud,jobs"))
		want(lab.Ordinary, "hidden: part of the cluster is hidden: Slurm has PrivateData=jobs")
		want(lab.SlurmUser, "admin=true jobs=1 done=true")

		if r.Version() == lab.V2205 {
			r.must(r.Reconfigure("PrivateData=events"))
			want(lab.SlurmUser, "add PrivateData=cloud to slurm.conf")
		}
		r.must(r.WithoutController(func() {
			if s, err := slurm.New(r.BinDir, time.Second).Read(t.Context()); s != nil || err == nil {
				t.Errorf("with the controller down, Read() = %v, %v", s, err)
			}
		}))
	})
}
