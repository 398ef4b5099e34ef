package policy_test

import (
	"testing"
	"time"

	"scalerd/internal/fleet"
)

func TestHostsComeWholeAndBeforeTheirNodes(t *testing.T) {
	w := newWorld(t, `[gce]; project = "p"; zone = "us-central1-a"; [group.vm]; provider = "gce"; nodes_per_host = 4; max = 8`).cloud("vm", 0, 8)
	hosts := w.clouds["vm"]
	hosts.Ceiling, hosts.Range = 400, fleet.Range{Least: fleet.Limits{Ceiling: 400}, Most: 400, Step: 4}
	w.expect("fence vm-max vm-[1-8]").expect()
	w.submit(1, 2, "vm")
	w.expect("raise_floor vm 4/400").expect()
	w.apply("vm").expect("unfence vm-max vm-[5-8]")
	w.slurm.Pending = nil
	w.busy("vm-[1-2]").expect().off("vm-[1-2]")
	w.expect("fence vm-max vm-[1-8]").expect("lower_floor vm 0/400")
}

func TestVacantHostsAreDeletedBehindAFence(t *testing.T) {
	w := newWorld(t, `[gce]; project = "p"; zone = "us-central1-a"; [group.vm]; provider = "gce"; nodes_per_host = 4; max = 8`).cloud("vm", 0, 8)
	hosts := w.clouds["vm"]
	hosts.Floor, hosts.Range, hosts.Vacant = 4, fleet.Range{Least: fleet.Limits{Ceiling: 8}, Most: 400, Step: 4}, []string{"h2"}
	w.move(w.set("vm-1"), &w.slurm.States.Booting)
	w.expect().busy("vm-1").expect("fence vm-shrink vm-[2-8]").expect("delete_hosts vm 4/8").expect()
	w.acceptUpdate("vm")
	hosts.Vacant = nil
	w.submit(1, 1, "vm")
	w.expect()
	hosts.Status = fleet.Ready
	w.expect("unfence vm-shrink")
}

func TestAnUnansweredDeletionOfHostsIsNotRepeatedInGrowOnlyMode(t *testing.T) {
	const tables = `[gce]; project = "p"; zone = "us-central1-a"; [group.vm]; provider = "gce"; nodes_per_host = 4; max = 8`
	w := newWorld(t, tables).cloud("vm", 0, 8)
	w.clouds["vm"].Vacant = []string{"h1"}
	w.expect("fence vm-shrink vm-[1-8]").expect("delete_hosts vm 0/8").memory.Resume(w.now)
	w.after(time.Minute).expect("delete_hosts vm 0/8").memory.Resume(w.now)
	w.load(tables + `; mode = "grow-only"`)
	w.after(time.Minute).expect()
}
