package policy_test

import (
	"testing"
	"time"

	"scalerd/internal/policy"
)

func TestSparesAreKeptAndRefilled(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 6; warm = 2; idle_after = "1m"`).nodes("a", 6)
	w.expect("power_up a-[1-2]").expect()
	w.idle("a-[1-2]", time.Hour).expect()
	w.busy("a-1").expect("power_up a-3")
	w.idle("a-1", time.Minute).idle("a-3", 0).expect("fence a-idle a-1")
}

func TestASpareIsReplacedBeforeSlurmPowersItDown(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 6; warm = 1`).nodes("a", 6)
	w.idle("a-1", 114*time.Minute).expect().after(time.Minute).expect("power_up a-2").expect()
}

func onTrial(t *testing.T) *world {
	return newWorld(t, `[group.a]; max = 4; warm = 2`).cloud("a", 0, 4).expect("fence a-trial a-4", "power_up a-4").expect()
}

func TestPowerUpIsTriedOnOneNodeFirst(t *testing.T) {
	onTrial(t).after(time.Minute).idle("a-4", 0).expect("unfence a-trial", "power_up a-1")
}

func TestWherePowerUpLaunchesNothingTheFloorKeepsTheSpares(t *testing.T) {
	w := onTrial(t).idleCycles(14).after(time.Minute).expect("raise_floor a 2/4")
	w.finishUpdate("a")
	w.idle("a-2", 0).busy("a-1").expect("raise_floor a 3/4")
	if g := w.group("a"); g.PowerUp != policy.Ignored || g.Health != policy.Healthy {
		t.Fatalf("%+v", g)
	}
}

func TestAWindowStartsEarlyByTheBootTime(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 4; [[group.a.schedule]]; from = "12:30"; to = "14:00"; timezone = "UTC"; warm = 1`).nodes("a", 4)
	w.expect().booting("a-4").expect().after(2*time.Minute).idle("a-4", 0).expect().off("a-4")
	w.after(25 * time.Minute).expect().after(10 * time.Second).expect("power_up a-1")
}

func TestAWindowThatTurnsScalerdOffLeavesTheCaps(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 2; idle_after = "1m"; [[group.a.schedule]]; from = "12:01"; to = "14:00"; timezone = "UTC"; mode = "off"`)
	w.nodes("a", 4).idle("a-1", time.Hour).expect("fence a-max a-[3-4]", "fence a-idle a-1")
	w.after(time.Minute).expect("unfence a-idle").expect()
}

func TestNodesAreReadyForABeginTime(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; base_max = 1; max = 4; idle_after = "1s"`).nodes("a", 4).expect("fence a-max a-[2-4]")
	w.submit(1, 2, "a")
	w.slurm.Pending[0].Reason, w.slurm.Pending[0].Eligible = "BeginTime", w.now.Add(20*time.Minute)
	w.expect().after(10*time.Minute).expect("raise_ceiling a", "unfence a-max a-[3-4]")
	w.after(5 * time.Minute).expect("power_up a-[1-2]")
	w.idle("a-[1-2]", time.Minute).expect()
}

func TestNodesAreReadyForAReservationButNotForMaintenance(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 4`).nodes("a", 4)
	w.reserve("course", "a-[1-2]", 6*time.Minute, time.Hour)
	w.reserve("repairs", "a-3", 6*time.Minute, time.Hour)
	w.slurm.Reservations[1].Maintenance = true
	w.expect().after(time.Minute).expect("power_up a-[1-2]")
}
