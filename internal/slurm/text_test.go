package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"scalerd/internal/cluster"
)

// answerAlone lets each job with no newline in its texts be asked about alone.
func (r *recorded) answerAlone() {
	for _, match := range regexp.MustCompile(`(?m)^JobId=(\d+) .* SubmitTime=.*\n`).FindAllStringSubmatch(r.outputs["jobs"], -1) {
		r.outputs[match[1]] = match[0]
	}
}

// setJobText puts text after one of a job's keys, in the listing and in the job's own answer.
func (r *recorded) setJobText(t testing.TB, id, key, text string) {
	old := r.outputs[id]
	r.edit(t, id, key, key+text)
	r.edit(t, "jobs", old, r.outputs[id])
}

func requests(s *cluster.Snapshot) map[uint32]cluster.Request {
	byJob := map[uint32]cluster.Request{}
	for _, job := range s.Pending {
		byJob[job.ID] = *job.Request
	}
	return byJob
}

func textOf(pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(drawn []string) string { return strings.Join(drawn, "") })
}

func TestNoJobsTextChangesARequest(t *testing.T) {
	texts := textOf("\n", " ", "\nJobId=8 JobName=", "\nJobId=7 ", "\nJobId=", " NtasksPerTRES=1", " NumNodes=1-9", " SubmitTime=1", " StdOut=", "\xff")
	everyVersion(t, func(t *testing.T, clean *recorded) {
		clean.answerAlone()
		want := requests(clean.read(t))
		rapid.Check(t, func(rt *rapid.T) {
			r := clean.copy()
			for range 3 {
				id := rapid.SampledFrom([]string{"5", "6", "7", "8", "9", "18"}).Draw(rt, "job")
				r.setJobText(t, id, rapid.SampledFrom([]string{" JobName=", " Account=", " WorkDir="}).Draw(rt, "key"), texts.Draw(rt, "text"))
			}
			if diff := cmp.Diff(want, requests(r.read(t))); diff != "" {
				rt.Fatal(diff)
			}
		})
	})
}

func TestAListingOfJobsThatIsTooLongIsMadeUpForAFewJobsAtATime(t *testing.T) {
	r := load(t, "24.11")
	r.answerAlone()
	want := requests(r.read(t))
	r.errors["jobs"] = errTooMuch
	c := r.client()
	var s *cluster.Snapshot
	for range 2 {
		var err error
		r.calls = nil
		if s, err = c.Read(t.Context()); err != nil || len(r.calls) > 7+maxAlone {
			t.Fatalf("%d calls, %v", len(r.calls), err)
		}
	}
	if diff := cmp.Diff(want, requests(s)); diff != "" {
		t.Error(diff)
	}
}

func TestNoNodesTextForgesHidesOrBreaksARecord(t *testing.T) {
	texts := textOf("\n", "\n\n", " ", "x", "   ", "NodeName=c-1 ", "\n\nNodeName=phantom ", "\n   State=DOWN", " State=DOWN", "\n   InstanceId=i-1", "\n   Reason=x")
	everyVersion(t, func(t *testing.T, clean *recorded) {
		want := clean.read(t)
		rapid.Check(t, func(rt *rapid.T) {
			comment, features, other := texts.Draw(rt, "comment"), "c"+texts.Draw(rt, "features"), texts.Draw(rt, "other")
			r := clean.copy()
			for name, layout := range map[string][2]string{"nodes": {"\n   ", "\n\n"}, "node": {" ", "\n"}} {
				r.outputs[name] += strings.Join([]string{
					"NodeName=zz ", fmt.Sprint("CPUEfctv=1 CPULoad=", len(name)), "AvailableFeatures=" + features, "RealMemory=1 Sockets=1",
					"State=IDLE ThreadsPerCore=1 Weight=1 Owner=N/A MCS_label=" + other, "CfgTRES=cpu=1",
					"Comment=" + comment, "Extra=" + other, "InstanceId=i-9 InstanceType=" + other, "ReservationName=" + other,
				}, layout[0]) + layout[1]
			}
			s := r.read(t)
			last := len(want.Nodes)
			if len(s.Nodes) != last+1 || !cmp.Equal(s.Nodes[:last], want.Nodes) || !slices.Equal(s.Names(s.States.Down), []string{"c-7"}) {
				rt.Fatalf("got the nodes %+v", s.Nodes)
			}
			if n := s.Nodes[last]; n.Comment != comment || n.Shape.Features[0] != features || n.InstanceID != "i-9" || n.Reason != "" {
				rt.Fatalf("got %+v with the features %q", n, n.Shape.Features)
			}
		})
	})
}

func TestANodeMayJoinBetweenTheTwoListings(t *testing.T) {
	r := large(t, 4, 4)
	r.outputs["node"] = large(t, 3, 4).outputs["node"]
	if s := r.read(t); len(s.Nodes) != 4 {
		t.Errorf("got %d nodes", len(s.Nodes))
	}
}
