package policy

import "fmt"

// wakeFloor keeps min nodes up in a group that has no cloud to do it.
func (d *decision) wakeFloor(g *group) {
	if g.cloud != nil || !d.powers(g) {
		return
	}
	missing := g.Min - g.awake.Minus(g.broken).Len()
	if missing <= 0 {
		return
	}
	ceiling := &g.fences[causeMax]
	nodes := g.nodes.Minus(g.powered, g.broken, d.reserved, ceiling.want, ceiling.nodes()).First(missing)
	if !nodes.Empty() {
		d.act(Action{Group: g.Name, Kind: PowerUp, Nodes: d.Slurm.Names(nodes), Reason: fmt.Sprintf("min is %d", g.Min)})
	}
}
