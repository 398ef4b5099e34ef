package learn

// Choice is how many spares a group should have.
type Choice struct {
	Wake int // boot nodes until there are this many
	Keep int // power down those beyond this many; never less than Wake
	// JobsPerBoot are expected to start at once on Wake spares.
	JobsPerBoot float64
}

// Choose returns the spares whose expected gain most exceeds their cost, given
// how many there are. A job gains only if all of its nodes are ready, so the
// gains of the depths add up, and a depth can pay for the ones before it.
func (l *Learner) Choose(spares int) Choice {
	var c Choice
	if l.latest == nil {
		return c
	}
	// Gains and costs are in nodes, for as long as the choice stands.
	var keepGain [numHorizons]float32
	var served, wakeGain, bestKeep, bestWake float32
	bootWorth := min(1+bootWorthPerPrice*l.price, mostBootWorth)
	for d := range l.latest.rows {
		f := &l.latest.rows[d].forecast
		depth := min(depths[d], l.room)
		// The part of this depth that is already up or booting.
		part := min(max(float32(spares-below(d))/float32(depth-below(d)), 0), 1)
		served += f[jobsHead] + f[jobsHead+1]
		var gain float32
		for h, end := range horizons {
			waits := l.price * f[jobsHead+h]
			gain += waits + bootWorth*float32(depths[d])*f[bootsHead+h]
			keepGain[h] += gain * part * keepWeights[h] / float32(end)
			wakeGain += waits * (1 - part) * wakeWeights[h]
			if net := keepGain[h] - float32(min(depth, spares)); net > bestKeep {
				bestKeep, c.Keep = net, min(depth, spares)
			}
		}
		if net := wakeGain - float32(depth-spares); depth > spares && net > bestWake && !l.tracker.full {
			bestWake, c.Wake, c.JobsPerBoot = net, depth, float64(served)
		}
	}
	c.Keep = max(c.Keep, c.Wake)
	return c
}
