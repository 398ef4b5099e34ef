package demand

// A pick is nodes that are held for the job being placed: one slot, or some
// unused nodes of a stock. Nothing is used up until the picks are committed.
type pick struct {
	part  *part
	stock *stock
	slot  *slot
	from  int  // the index at which unused nodes are sought
	named bool // the job must have the node at from
	nodes int
	share work // of each node
}

// count adds a pick's nodes to what is held, or with a negative number takes them off.
func (pk *pick) count(nodes int) {
	st := pk.stock
	st.kind.held += nodes
	if pk.slot != nil {
		pk.slot.held = nodes > 0
	} else {
		st.held += nodes
	}
	if src := st.kind.source; src != nil {
		src.held += nodes
		if pk.isNew() {
			src.heldNew += nodes
		}
	}
}

func (pk *pick) isNew() bool { return pk.slot == nil && !pk.stock.tier.live() }

// release lets go of the picks from start on.
func (p *packer) release(start int) {
	for i := start; i < len(p.picks); i++ {
		p.picks[i].count(-p.picks[i].nodes)
	}
	p.picks = p.picks[:start]
}

// locate finds a node that is named: its stock, and its slot if it is in use.
// There is no stock for a node that is full or out of service.
func (p *packer) locate(node int) (*stock, *slot) {
	if p.slots == nil {
		p.indexSlots()
	}
	if s := p.slots[node]; s != nil {
		if s.cpus <= 0 {
			return nil, nil
		}
		return s.stock, s
	}
	placeholder := p.Slurm.States.Future.Has(node)
	for _, k := range p.kinds {
		for _, st := range k.stocks {
			if st != nil && (st.nodes.Has(node) || placeholder && st.tier == virtual && st.count > st.held && k.source.Nodes.Has(node)) {
				return st, nil
			}
		}
	}
	return nil, nil
}

func (p *packer) indexSlots() {
	p.slots = map[int]*slot{}
	for _, k := range p.kinds {
		for _, st := range k.stocks {
			for i := 0; st != nil && i < len(st.used.bins); i++ {
				for _, s := range st.used.bins[i].slots {
					p.slots[s.node] = s
				}
			}
		}
	}
}
