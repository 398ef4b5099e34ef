package demand

import "slices"

// maxLeftovers bounds the partly used nodes that one pick leaves for later jobs
// in a group that is already asked for more than its Max. Without it, a queue
// of wide jobs would need memory for each node of each job.
const maxLeftovers = 64

// commit uses up the picks, and returns how many of the job's tasks, up to
// limit, they hold. It leaves their claims in p.step.
func (p *packer) commit(limit int) (placed int) {
	picks, buys := p.picks, p.buys()
	p.release(0)
	p.step = p.step[:0]
	if pt := picks[0].part; len(picks) > 1 || pt.maxNodes > 1 || pt.perSocket {
		limit = 1
	}
	var beside []int
	if p.slots != nil {
		slices.SortStableFunc(picks, func(a, b pick) int { return a.turn() - b.turn() })
	}
	for i := range picks {
		pk := &picks[i]
		st := pk.stock
		var claim *Claim
		if pk.isNew() {
			claim = p.claimFor(pk)
		}
		for n := range pk.nodes {
			if st.tier == overflow && pk.slot == nil && n > 0 && (pk.part.exclusive || n >= maxLeftovers && p.pastMax(st.kind.source.index)) {
				break
			}
			var node int
			node, placed = p.fill(pk, limit)
			switch {
			case st.tier.live():
				p.result.Filled.Add(node)
				if buys {
					beside = append(beside, node)
				}
			case claim != nil && st.tier < virtual:
				claim.Off = append(claim.Off, node)
			}
		}
	}
	if buys {
		p.step[0].Beside = beside
	}
	return placed
}

// turn puts named nodes first, so that no other pick takes them.
func (pk *pick) turn() int {
	if pk.named {
		return 0
	}
	return 1
}

// buys reports whether any pick is of new nodes.
func (p *packer) buys() bool {
	return slices.ContainsFunc(p.picks, func(pk pick) bool { return pk.isNew() })
}

func (p *packer) pastMax(group int) bool { return p.result.Needed[group] > p.Groups[group].Max }

func (p *packer) claimFor(pk *pick) *Claim {
	src, job := pk.stock.kind.source, pk.part.job
	if pk.stock.tier != overflow {
		src.room -= pk.nodes
		pk.stock.kind.stocks[overflow].count -= pk.nodes // which is finite in a reservation
	}
	at := slices.IndexFunc(p.step, func(c Claim) bool { return c.Group == src.index && c.Job == job })
	if at < 0 {
		at = len(p.step)
		p.step = append(p.step, Claim{Job: job, Group: src.index, Repeat: 1, Overflow: pk.stock.tier == overflow})
	}
	p.step[at].Nodes += pk.nodes
	return &p.step[at]
}

// fill puts a pick's share on one of its nodes as often as it fits, up to limit.
func (p *packer) fill(pk *pick, limit int) (node, placed int) {
	st, s := pk.stock, pk.slot
	if s != nil {
		st.used.remove(s)
	} else {
		node = p.takeUnused(pk)
		if pk.part.exclusive && !pk.named {
			return node, 1
		}
		s = p.newSlot(st, node)
	}
	for {
		pk.part.consume(st.kind.shape, &s.space, pk.share)
		if placed++; placed == limit || !pk.part.capacity(st.kind.shape, &s.space).covers(pk.share) {
			break
		}
	}
	st.used.add(s)
	return s.node, placed
}

func (p *packer) takeUnused(pk *pick) int {
	st := pk.stock
	st.count--
	if pk.named {
		st.nodes.Remove(pk.from)
		return pk.from
	}
	for st.emptied < len(st.nodes) && st.nodes[st.emptied] == 0 {
		st.emptied++
	}
	// Another pick of the same job may have taken the nodes at from.
	for _, from := range [...]int{pk.from, 0} {
		skipped := min(max(st.emptied, from/64), len(st.nodes))
		for node := range st.nodes[skipped:].All() {
			if node += 64 * skipped; node >= from && !pk.part.excluded.Has(node) {
				st.nodes.Remove(node)
				return node
			}
		}
	}
	p.nextVirtual++
	return p.nextVirtual
}

// record adds claims to the result, each that many times over. One that only
// repeats the claim before it is merged with it.
func (p *packer) record(claims []Claim, times int) {
	for _, c := range claims {
		c.Repeat *= times
		p.result.Needed[c.Group] += c.Nodes * c.Repeat
		if n := len(p.result.Claims); n > 0 && len(claims) == 1 && p.lastWasAlone {
			last := &p.result.Claims[n-1]
			if last.Job == c.Job && last.Group == c.Group && last.Nodes == c.Nodes && last.Overflow == c.Overflow && len(last.Beside)+len(c.Beside) == 0 {
				last.Repeat += c.Repeat
				last.Off = append(last.Off, c.Off...)
				continue
			}
		}
		if p.result.Claims == nil {
			p.result.Claims = make([]Claim, 0, len(p.Slurm.Pending))
		}
		p.result.Claims = append(p.result.Claims, c)
		p.lastWasAlone = len(claims) == 1
	}
}
