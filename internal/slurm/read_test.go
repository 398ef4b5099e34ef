package slurm

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"scalerd/internal/cluster"
	"scalerd/internal/hostlist"
	"scalerd/internal/nodeset"
)

func (r *recorded) set(key, value string) {
	r.outputs["config"] = regexp.MustCompile(`(?m)^`+key+` +=.*`).ReplaceAllString(r.outputs["config"], key+" = "+value)
}

func TestNodesPartitionsAndReservations(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		s := r.read(t)
		g := s.Nodes[10]
		want := cluster.Node{
			Name: "g-1", UsedCPUs: g.UsedCPUs, UsedMemory: g.UsedMemory, LastBusy: g.LastBusy, SuspendTime: 777 * time.Second, Address: "127.0.0.1",
			InstanceID: g.InstanceID,
			UsedGRES:   []cluster.GRES{{Name: "gpu", Type: "a10", Count: 3}},
			Shape: &cluster.Shape{
				CPUs: 16, Sockets: 2, ThreadsPerCore: 2, Memory: 65536, Features: []string{"g"}, Weight: 1,
				GRES: []cluster.GRES{{Name: "gpu", Type: "a10", Count: 4}, {Name: "fpga", Count: 2048}},
			},
		}
		if diff := cmp.Diff(want, g); diff != "" || g.UsedCPUs == 0 || g.UsedMemory == 0 || g.LastBusy.IsZero() {
			t.Errorf("got %+v\n%s", g, diff)
		}
		if a, b := s.Nodes[0], s.Nodes[9]; b.Name != "c-10" || a.Shape != b.Shape || a.SuspendTime != 10*time.Minute {
			t.Errorf("got %+v and %+v", a, b)
		}
		whole := cluster.Partition{Name: "whole", Up: true, Nodes: nodeset.Of(13, 14), Tier: 1, MaxNodes: 2, MaxTime: 26 * time.Hour, Exclusive: true}
		if !slices.ContainsFunc(s.Partitions, func(p cluster.Partition) bool { return cmp.Equal(p, whole) }) {
			t.Errorf("got %+v, want among them %+v", s.Partitions, whole)
		}
		var got []string
		for _, res := range s.Reservations {
			got = append(got, fmt.Sprint(res.Name, s.Names(res.Nodes), res.Active, res.Maintenance, res.End.Sub(res.Start).Round(time.Minute)))
		}
		if want := []string{"repair[c-9] false true 1h0m0s", "scalerd-c-shrink[c-8 c-10] true false 1h0m0s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestEqualsSignsAndRecordsInANodesTextStayText(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		s := r.read(t)
		n := s.Nodes[5]
		if len(s.Nodes) != 17 || n.Reason != "disk=bad\nState=IDLE" || !strings.Contains(n.Comment, "\n\nNodeName=c-1 ") {
			t.Errorf("got %d nodes, among them %+v", len(s.Nodes), n)
		}
		if got := s.Names(s.States.Down); !slices.Equal(got, []string{"c-7"}) {
			t.Errorf("down = %v", got)
		}
		if s.Settings.Version > "23" && n.InstanceID != "i-0123" {
			t.Errorf("instance = %q", n.InstanceID)
		}
	})
}

func TestNodeStates(t *testing.T) {
	for state, want := range map[string]string{
		"IDLE+CLOUD":                             "Up",
		"IDLE+CLOUD+COMPLETING":                  "Up Busy",
		"IDLE+CLOUD+POWER_UP+POWERED_DOWN":       "Booting",
		"MIXED+CLOUD+NOT_RESPONDING+POWERING_UP": "Booting Busy",
		"ALLOCATED+CLOUD+DRAIN+POWER_DOWN":       "Stopping Busy Drained",
		"DOWN+CLOUD+POWERED_DOWN+NOT_RESPONDING": "Off Down",
		"IDLE+FAIL":                              "Up Drained",
		"IDLE+REBOOT_REQUESTED":                  "Up Drained",
		"FUTURE":                                 "Future",
	} {
		var s cluster.States
		addState(&s, 0, &node{state: state})
		var got []string
		for i, set := range []nodeset.Set{s.Off, s.Booting, s.Up, s.Stopping, s.Future, s.Busy, s.Down, s.Drained} {
			if set.Has(0) {
				got = append(got, strings.Fields("Off Booting Up Stopping Future Busy Down Drained")[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is %v, want %s", state, got, want)
		}
	}
}

func TestExemptStatesLeaveOutFencedNodes(t *testing.T) {
	r := load(t, "24.11")
	r.set("SuspendExcNodes", "c-[1,2,3]:5")
	r.set("SuspendExcParts", "(null)")
	r.set("SuspendExcStates", "down,reserved")
	s := r.read(t)
	if got := hostlist.Compress(s.Names(s.States.Exempt)); got != "c-[2-3,7]" {
		t.Errorf("exempt = %s", got)
	}
	r.edit(t, "reservations", "scalerd-c-shrink", "course")
	if s = r.read(t); !s.States.Exempt.Has(9) {
		t.Error("c-10, in another's reservation, is not exempt")
	}
}

func TestANodeSetInSuspendExcNodesExemptsEveryNodeThatMayBeInIt(t *testing.T) {
	for setting, want := range map[string]int{"spare": 2, "spare:1": 2, "in_no_partition": 17, "c-99,gone-1": 0} {
		r := load(t, "24.11")
		r.set("SuspendExcNodes", setting)
		r.set("SuspendExcParts", "(null)")
		if s := r.read(t); s.States.Exempt.Len() != want {
			t.Errorf("%s exempts %v, want %d nodes", setting, s.Names(s.States.Exempt), want)
		}
	}
}

func TestRestartsAndTheTimeOfAReason(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		r.setField(t, 4, colRestarts, "3")
		s := r.read(t)
		if got := pending(t, s, 4).Restarts; got != 3 {
			t.Errorf("restarts = %d", got)
		}
		if n := s.Nodes[6]; !strings.Contains(r.outputs["nodes"], fmt.Sprintf("Reason=%s [root@%d]", n.Reason, n.ReasonAt.Unix())) {
			t.Errorf("%s has the reason %q from %v", n.Name, n.Reason, n.ReasonAt)
		}
	})
}

func TestAFailedEmptyOrCutCallIsAFailedRead(t *testing.T) {
	for _, version := range versions {
		for name, whole := range load(t, version).outputs {
			for _, output := range []string{"", whole[:strings.IndexByte(whole, '\n')-2], strings.TrimRight(whole, " \n"), whole} {
				r := load(t, version)
				r.outputs[name] = output
				if output == whole {
					r.errors[name] = errors.New("Socket timed out on send/recv operation")
				} else if name == "config" && len(output) > len(whole)/2 {
					continue // nothing that is read is lost
				}
				if s, err := r.client().Read(t.Context()); s != nil || err == nil {
					t.Errorf("%s: %d of the %d bytes of %s were read as a cluster", version, len(output), len(whole), name)
				}
			}
		}
	}
}

func TestADroppedDelimiterOrNodeIsAFailedRead(t *testing.T) {
	for name, spoil := range map[string]func(string) string{
		"squeue": func(text string) string { return strings.Replace(text, "PENDING"+string(fixtureMark), "PENDING", 1) },
		"nodes":  func(text string) string { return text[:strings.Index(text, "NodeName=g-2")] },
	} {
		r := load(t, "24.11")
		r.outputs[name] = spoil(r.outputs[name])
		if _, err := r.client().Read(t.Context()); err == nil {
			t.Errorf("spoilt %s were read as a cluster", name)
		}
	}
}

func TestRightsComeFromAccounting(t *testing.T) {
	for level, want := range map[string]string{"Administrator": "admin", "Operator": "reader", "None": "hidden"} {
		r := load(t, "24.11")
		r.set("AccountingStorageType", "accounting_storage/slurmdbd")
		r.set("PrivateData", "accounts,jobs")
		r.outputs["flags=users"] = "User Records\n\nUserName=root(0) DefAccount=root DefWckey=(null) AdminLevel=Administrator\n" +
			"UserName=scaler(987654) DefAccount=ops DefWckey=(null) AdminLevel=" + level + "\n"
		c := r.client()
		c.uid = 987654
		s, err := c.Read(t.Context())
		got := map[string]bool{"hidden": errors.Is(err, ErrHidden), "admin": err == nil && s.Settings.Admin, "reader": err == nil && !s.Settings.Admin}
		if !got[want] {
			t.Errorf("AdminLevel=%s: %v, %v; want %s", level, got, err, want)
		}
	}
}

func TestCallsAreFewFixedTextAndReservationsComeFirst(t *testing.T) {
	for _, r := range []*recorded{load(t, "26.05"), large(t, 100, 1000)} {
		c := r.client()
		for _, most := range []int{9, 6} { // the second read has the jobs' details; jobs 22 and 23 are asked about alone
			r.calls = nil
			if _, err := c.Read(t.Context()); err != nil || len(r.calls) > most {
				t.Fatalf("%d calls, %v; want at most %d", len(r.calls), err, most)
			}
			if !slices.ContainsFunc(r.calls[:2], func(c call) bool { return fixtureName(c) == "reservations" }) || strings.Contains(fmt.Sprint(r.calls), "json") {
				t.Errorf("calls = %v", r.calls)
			}
		}
	}
}

// large scales up the fixtures: a quarter of the jobs run, and there are 64 different requests.
func large(t testing.TB, nodes, jobs int) *recorded {
	r := load(t, "24.11")
	record := regexp.MustCompile(`(?s)NodeName=g-1( .*?\n\n)`).FindStringSubmatch(r.outputs["nodes"])[1]
	const m = string(fixtureMark)
	var records, queue strings.Builder
	for i := range nodes {
		fmt.Fprintf(&records, "NodeName=n-%d%s", i, record)
	}
	queue.WriteString(strings.Join(r.row(0), m) + "\n")
	rows := [][]string{r.row(2), r.row(4), r.row(4), r.row(4)}
	for i := range jobs {
		row := rows[i%4]
		row[colID], row[colPriority] = strconv.Itoa(i+1), strconv.Itoa(i*7919%1000)
		row[jobColumns+colTimeLimit] = fmt.Sprintf("%d:00:00", i%64+1)
		if i%4 == 0 {
			row[colNodes] = "n-" + strconv.Itoa(i%nodes)
		}
		queue.WriteString(strings.Join(row, m) + "\n")
	}
	r.outputs["nodes"], r.outputs["node"], r.outputs["squeue"] = records.String(), oneLiners(records.String()), queue.String()
	r.outputs["partitions"] = fmt.Sprintf("PartitionName=batch MinNodes=0 MaxTime=UNLIMITED Nodes=n-[0-%d] PriorityTier=1 State=UP\n", nodes-1)
	return r
}

func TestOnlyAReadThatListsTheDetailsIsDetailed(t *testing.T) {
	client := load(t, "24.11").client()
	for _, want := range []bool{true, false} {
		if s, err := client.Read(t.Context()); err != nil || s.Detailed != want {
			t.Fatalf("want Detailed = %t: %v", want, err)
		}
	}
}
