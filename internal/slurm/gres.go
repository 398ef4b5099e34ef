package slurm

import (
	"slices"
	"strings"

	"scalerd/internal/cluster"
)

// nodeGRES parses what a node has or uses, such as "gpu:a10:4(S:0-1),fpga:2K".
func (v *values) nodeGRES(text string) []cluster.GRES {
	var all []cluster.GRES
	for _, item := range items(text) {
		item = strings.ReplaceAll(strings.ReplaceAll(item, ":(null)", ""), ":no_consume", "")
		item, _, _ = strings.Cut(item, "(")
		if g := v.gres(item); g.Count > 0 {
			all = append(all, g)
		}
	}
	return all
}

// jobGRES picks the GRES from a list of trackable resources. Releases write
// "gres:gpu:2", "gres/gpu:2" or "cpu=2,gres/gpu=2".
func (v *values) jobGRES(text string) []cluster.GRES {
	if !strings.Contains(text, "gres") {
		return nil
	}
	var all []cluster.GRES
	for _, item := range items(text) {
		if len(item) > len("gres/") && (strings.HasPrefix(item, "gres/") || strings.HasPrefix(item, "gres:")) {
			if g := v.gres(strings.ReplaceAll(item[len("gres/"):], "=", ":")); g.Count > 0 {
				all = append(all, g)
			}
		}
	}
	return all
}

// gres parses NAME[:TYPE][:COUNT]. A type may start with a digit, as "1g.5gb" does.
func (v *values) gres(text string) cluster.GRES {
	parts := strings.Split(text, ":")
	g := cluster.GRES{Name: parts[0], Count: 1}
	switch len(parts) {
	case 1:
	case 2:
		var try values
		if count := try.count(parts[1]); try.err == nil {
			g.Count = count
		} else {
			g.Type = parts[1]
		}
	case 3:
		g.Type, g.Count = parts[1], v.count(parts[2])
	default:
		v.fail("a generic resource", text)
	}
	return g
}

// perGPU returns the amount that a list such as "gres/gpu:8192" gives each GPU.
func (v *values) perGPU(text string) int64 {
	all := v.jobGRES(text)
	if i := slices.IndexFunc(all, func(g cluster.GRES) bool { return g.Name == "gpu" }); i >= 0 {
		return all[i].Count
	}
	return 0
}
