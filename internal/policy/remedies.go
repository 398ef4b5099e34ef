package policy

import "scalerd/internal/demand"

// What would end each kind of wait, in words for the job's owner.

const leftToSlurm = "It is up to Slurm's next scheduling pass, in order of priority."

var causeRemedies = map[demand.Cause]string{
	demand.Held:          "Its owner can release it, or an administrator if one held it.",
	demand.Dependency:    "It counts once that is over; scontrol show job names the dependency.",
	demand.BeginTime:     "It counts from then, or at once after scontrol update jobid=ID starttime=now.",
	demand.Licenses:      "It counts once they are free; see scontrol show licenses.",
	demand.Limit:         "It counts once other jobs under that limit end, or it asks for less, or an administrator raises the limit.",
	demand.ArrayThrottle: "It counts once other tasks end, or after a higher throttle: scontrol update jobid=ID arraytaskthrottle=N.",
	demand.Reservation:   "It counts once its own reservation begins, or the one in its way ends; a shorter time limit may fit it in before that.",
	demand.PartitionDown: "Move it to another partition, or wait until an administrator sets this one up.",
	demand.NodeBusy:      "It starts when that node is free; without --nodelist it could take another.",
	demand.TooBig:        "Ask for fewer or smaller nodes, or ask an administrator for a higher max.",
	demand.NoGroup:       "It waits for those nodes as it would without scalerd; check its partition and constraint.",
	OverBudget:           "Ask for fewer or cheaper nodes, or ask an administrator for a higher budget.",
	demand.UnknownReason: "It counts once Slurm gives a reason that more nodes would cure.",
}

var limitRemedies = map[Limit]string{
	LimitMax:          "It starts when other jobs end, or when an administrator raises max.",
	LimitGrowAfter:    "It starts when other jobs end, or when it has waited that long and the ceiling has risen.",
	LimitGrowStep:     "More nodes open each minute, for jobs in order of priority.",
	LimitCluster:      "It starts when other jobs end, or when another group empties and gives back its part of the limit.",
	LimitManual:       "It starts when other jobs end, or when an administrator raises the ceiling.",
	LimitMaintenance:  "It starts when an administrator raises that group's maximum again.",
	LimitMode:         "It starts when other jobs end, or when an administrator sets the group's mode to on.",
	LimitUpdate:       "The group's raise follows that update, which takes some minutes.",
	LimitUpdateFailed: "scalerd keeps trying; if it goes on failing, an administrator must mend the cause.",
	LimitBudget:       "It starts when the budget has room, or when an administrator raises it.",
	LimitBackoff:      "It starts when other jobs end, or when a launch succeeds again.",
	LimitBreaker:      "An administrator must mend the group's boot; until then, try another partition.",
	LimitSpotPrice:    "It starts when the price falls, or when an administrator allows a higher one.",
	LimitCloud:        "It starts when other jobs end, or when the cloud takes updates again.",
}

var fenceRemedies = [causes]string{
	causeMax:     limitRemedies[LimitMax],
	causeBudget:  limitRemedies[LimitBudget],
	causeBackoff: limitRemedies[LimitBackoff],
	causeShrink:  "The fence lifts when that update ends, which takes some minutes: the update could kill a job that started now.",
}
