package policy

import (
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
)

// Placeholders returns the lines of slurm.conf that let jobs queue for a group
// with no node up. A partition takes the group by its name, as a NodeSet.
func Placeholders(g *config.Group, shape cluster.Shape) []string {
	features := shape.Features
	if !slices.Contains(features, g.Name) {
		features = slices.Concat([]string{g.Name}, features)
	}
	nodes := fmt.Sprintf("NodeName=%s State=FUTURE CPUs=%d RealMemory=%d Features=%s",
		placeholderNames(g, g.Max), shape.CPUs, shape.Memory, strings.Join(features, ","))
	if shape.ThreadsPerCore > 1 {
		nodes += fmt.Sprintf(" ThreadsPerCore=%d", shape.ThreadsPerCore)
	}
	var gres []string
	for _, r := range shape.GRES {
		gres = append(gres, fmt.Sprintf("%s:%d", strings.TrimSuffix(r.Name+":"+r.Type, ":"), r.Count))
	}
	if len(gres) > 0 {
		nodes += " Gres=" + strings.Join(gres, ",")
	}
	return []string{nodes, fmt.Sprintf("NodeSet=%s Feature=%[1]s", g.Name)}
}

func placeholderNames(g *config.Group, most int) string {
	if g.Nodes != "" {
		return g.Nodes
	}
	return fmt.Sprintf("%s-[1-%d]", g.Name, max(most, 1))
}
