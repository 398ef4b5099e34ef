package demand

import (
	"strings"
	"time"

	"scalerd/internal/cluster"
)

// runnable is the absence of a cause.
const runnable Cause = ""

// Runnable reports whether a pending job waits for nothing but nodes.
func Runnable(job *cluster.Job, now time.Time) bool { return waitsFor(job, now) == runnable }

// waitsFor returns what keeps a job pending, if that is anything but nodes.
// Slurm's reasons lag, so whatever the snapshot can settle is left to it.
func waitsFor(job *cluster.Job, now time.Time) Cause {
	cause := classify(job.Reason)
	if (cause == PartitionDown || job.Reason == "PartitionTimeLimit") && len(job.Request.Partitions) > 1 {
		cause = runnable // the reason speaks of only one of its partitions
	}
	if cause == runnable && job.Eligible.After(now) {
		return BeginTime
	}
	return cause
}

// classify covers the names in Slurm's job_state_reason.c, and the
// descriptions that squeue prints in their place.
func classify(reason string) Cause {
	switch reason {
	case "", "None", "Priority", "Resources", "NodeDown", "SchedDefer", "Prolog", "Cleaning",
		"PartitionNodeLimit", "PartitionConfig", "BadConstraints", "Constraints",
		"BeginTime", "JobArrayTaskLimit", "Reservation", "PowerNotAvail", "PowerReserved",
		// How the last run of a requeued job ended.
		"NonZeroExitCode", "RaisedSignal", "TimeLimit", "OutOfMemory", "InactiveLimit", "JobLaunchFailure", "SystemFailure":
		return runnable
	case "JobHeldUser", "JobHeldAdmin", "JobHoldMaxRequeue", "FedJobLock":
		return Held
	case "Dependency", "DependencyNeverSatisfied":
		return Dependency
	case "Licenses":
		return Licenses
	case "PartitionDown", "PartitionInactive", "FrontEndDown":
		return PartitionDown
	case "ReservationDeleted", "ReservationInvalid":
		return Reservation
	case "PartitionTimeLimit", "InvalidAccount", "InvalidQOS", "AccountNotAllowed", "AccountingPolicy", "DeadLine":
		return Limit
	}
	for _, family := range reasonFamilies {
		if strings.HasPrefix(reason, family.prefix) {
			return family.cause
		}
	}
	// As in "launch failed requeued held" and "job requeued in held state".
	if strings.Contains(reason, "held") {
		return Held
	}
	return UnknownReason
}

var reasonFamilies = [...]struct {
	prefix string
	cause  Cause
}{
	{"ReqNodeNotAvail", runnable},
	{"Nodes required for job are DOWN", runnable},
	{"QOS", Limit},
	{"Assoc", Limit},
	{"Max", Limit},
	{"Job's QOS not permitted", Limit},
	{"Job's account not permitted", Limit},
	{"BurstBuffer", Dependency},
	{"Reservation ", Reservation},
}
