package slurm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/hostlist"
)

type node struct {
	cluster.Node
	state string // such as IDLE+CLOUD+POWERED_DOWN
}

// shapeText is a shape as Slurm printed it.
type shapeText struct {
	cpus, sockets, threads, memory, reservedMemory, gres, features, weight string
}

type nodeParser struct {
	values
	text   string // what is left to parse
	shapes map[shapeText]*cluster.Shape
	used   map[string][]cluster.GRES
}

// parseNodes returns the nodes in natural order.
func parseNodes(listing, oneLiner string) ([]node, error) {
	text, err := maskNewlines(listing, oneLiner)
	if err != nil {
		return nil, err
	}
	p := nodeParser{text: text, shapes: map[shapeText]*cluster.Shape{}, used: map[string][]cluster.GRES{}}
	nodes := make([]node, 0, strings.Count(text, "\nNodeName=")+1)
	for p.text != "" {
		n := p.node()
		if p.err != nil {
			return nil, fmt.Errorf("node %.64q: %w", n.Name, p.err)
		}
		// Names outlive the snapshot, and each would keep its listing in memory.
		for _, text := range [...]*string{&n.Name, &n.Reason, &n.Address, &n.InstanceID, &n.Comment} {
			*text = strings.Clone(*text)
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b node) int { return hostlist.Compare(a.Name, b.Name) })
	for i := 1; i < len(nodes); i++ {
		if nodes[i].Name == nodes[i-1].Name {
			return nil, fmt.Errorf("node %.64q is listed twice: %w", nodes[i].Name, errNodesChanged)
		}
	}
	return nodes, nil
}

const (
	indent       = "   "
	reasonIndent = "          "
)

// node parses one record, and the blank line that ends it.
func (p *nodeParser) node() node {
	var n node
	var shape shapeText
	if !strings.HasPrefix(p.text, "NodeName=") {
		p.fail("a node's record", p.text)
	}
	n.Name = valueOf(p.line(), "NodeName=")
	past := false // the figures; what follows them, such as a reservation's name, is free text
	for p.err == nil {
		switch {
		case p.skip("\n"):
			if p.text == "" || strings.HasPrefix(p.text, "NodeName=") {
				if n.state == "" {
					p.fail("a state", "")
				}
				n.Shape = p.shape(shape)
				return n
			}
		case p.skip(indent + "Comment="):
			n.Comment = unmask(p.line())
		case p.skip(indent + "InstanceId="):
			n.InstanceID, _, _ = strings.Cut(unmask(p.line()), " ")
		case p.skip(indent + "Reason="):
			n.Reason, n.ReasonAt = p.reason()
		case p.skip(indent + "AvailableFeatures="):
			shape.features = unmask(p.line())
		case past, p.skip(indent + "OS="), p.skip(indent + "ActiveFeatures="):
			p.line()
		case p.skip(indent + "CfgTRES="):
			p.line()
			past = true
		default:
			p.fields(p.line(), &n, &shape)
		}
	}
	return n
}

func (p *nodeParser) skip(prefix string) (ok bool) {
	p.text, ok = strings.CutPrefix(p.text, prefix)
	return ok
}

func (p *nodeParser) line() string {
	line, rest, ok := strings.Cut(p.text, "\n")
	if !ok {
		p.err = errCut
	}
	p.text = rest
	return line
}

func (p *nodeParser) reason() (reason string, at time.Time) {
	text := strings.ReplaceAll(p.line(), masked+reasonIndent, masked)
	for p.skip(reasonIndent) {
		text += masked + p.line()
	}
	reason, _, _ = strings.Cut(text, masked)
	more := unmask(text[len(reason):])
	if i := strings.LastIndex(reason, " ["); i >= 0 && strings.HasSuffix(reason, "]") && strings.Contains(reason[i:], "@") {
		var lenient values // the brackets may be the administrator's own
		at = lenient.time(reason[strings.LastIndex(reason, "@")+1 : len(reason)-1])
		if reason = reason[:i]; lenient.err != nil {
			at = time.Time{}
		}
	}
	return reason + more, at
}

func (p *nodeParser) fields(line string, n *node, shape *shapeText) {
	for key, value := range pairs(strings.TrimPrefix(line, indent)) {
		switch key {
		case "CPUAlloc":
			n.UsedCPUs = p.number(value)
		case "CPUEfctv":
			shape.cpus = value
		case "Gres":
			shape.gres = value
		case "GresUsed":
			n.UsedGRES = p.usedGRES(value)
		case "NodeAddr":
			n.Address = value
		case "RealMemory":
			shape.memory = value
		case "MemSpecLimit":
			shape.reservedMemory = value
		case "AllocMem":
			n.UsedMemory = int64(p.number(value))
		case "Sockets":
			shape.sockets = value
		case "State":
			n.state = value
		case "ThreadsPerCore":
			shape.threads = value
		case "Weight":
			shape.weight = value
		case "LastBusyTime":
			n.LastBusy = p.time(value)
		case "SuspendTime":
			n.SuspendTime = p.suspendTime(value)
		case "Owner": // an MCS label, which a user chooses, follows
			return
		}
	}
}

func (p *nodeParser) usedGRES(text string) []cluster.GRES {
	used, ok := p.used[text]
	if !ok {
		used = slices.Clip(p.nodeGRES(strings.Clone(text)))
		p.used[text] = used
	}
	return used
}

func (p *nodeParser) shape(text shapeText) *cluster.Shape {
	shape, ok := p.shapes[text]
	if !ok {
		shape = &cluster.Shape{
			CPUs:           p.number(text.cpus),
			Sockets:        p.number(text.sockets),
			ThreadsPerCore: p.number(text.threads),
			Memory:         int64(max(0, p.number(text.memory)-p.optional(text.reservedMemory))),
			GRES:           p.nodeGRES(strings.Clone(text.gres)),
			Features:       list(strings.Clone(text.features)),
			Weight:         p.number(text.weight),
		}
		p.shapes[text] = shape
	}
	return shape
}

// nodeIndex finds nodes' places in a snapshot by name.
type nodeIndex struct {
	byName map[string]int
	places []int // 0, 1, 2…, so that a list of one node needs no memory of its own
}

func newNodeIndex(nodes []node) nodeIndex {
	x := nodeIndex{byName: make(map[string]int, len(nodes)), places: make([]int, len(nodes))}
	for i := range nodes {
		x.byName[nodes[i].Name], x.places[i] = i, i
	}
	return x
}

// find returns the known nodes of a hostlist, and the name of an unknown one if there is any.
func (x nodeIndex) find(hosts string) (nodes []int, unknown string, err error) {
	if i, ok := x.byName[hosts]; ok {
		return x.places[i : i+1 : i+1], "", nil
	}
	names, err := hostlist.Expand(orEmpty(hosts))
	for _, name := range names {
		if i, ok := x.byName[name]; ok {
			nodes = append(nodes, i)
		} else {
			unknown = name
		}
	}
	return nodes, unknown, err
}
