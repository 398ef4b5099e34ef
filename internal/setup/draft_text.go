package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"scalerd/internal/config"
)

const preamble = `# scalerd's policy, as "scalerd init" found the cluster. The boundaries are the
# limits of that day, so scalerd changes nothing until this file asks for more.
#
# Change a limit, or uncomment a line, and "scalerd plan" shows the effect.
# A running daemon picks up a save within two seconds. docs/policy.md has every key.
`

const observeFirst = `mode = "observe"        # "on" lets scalerd add machines, and end those that are idle or never join Slurm
`

const suggestedDefaults = `# idle_after = "5m"     # power a node down after this long without a job
# learn = true          # choose spares and idle times from each group's history
`

const suggestedPrice = `# price = 1.0           # of a node-hour; a budget fences a group that has none
`

const suggestedBudget = `
# A cap on what the groups may cost, in the currency of their prices.
# [budget]
# per_month = 10000
`

// Text is the draft as a policy file. Whatever would cause an action is commented out.
func (d *Draft) Text() string {
	var b strings.Builder
	b.WriteString(preamble)
	fmt.Fprintf(&b, "\n[slurm]\n%s", text("bin_dir", d.binDir))
	if len(d.service) > 0 {
		fmt.Fprintf(&b, "\n[%s]\n", d.provider)
		for _, k := range d.service {
			b.WriteString(k.String())
		}
	}
	b.WriteString("\n# For each group that doesn't set the key itself.\n[defaults]\n")
	if d.provider != config.ProviderPCS {
		b.WriteString(text("provider", string(d.provider)).String())
	}
	for _, k := range d.shared {
		b.WriteString(k.String())
	}
	if d.named {
		b.WriteString(observeFirst)
	}
	b.WriteString(suggestedDefaults)
	if d.nodeLimit > 0 {
		b.WriteString("\n" + comment(fmt.Sprintf("The cluster allows %d nodes. Each max may be that high: groups borrow what the others aren't using.", d.nodeLimit)))
	}
	for _, g := range d.groups {
		g.write(&b)
		if d.provider == config.ProviderSlurm {
			b.WriteString(suggestedPrice)
		}
	}
	for _, p := range d.pools() {
		fmt.Fprintf(&b, "\n%s# [pool.%s]\n# groups = [\"%s\"]\n",
			comment(fmt.Sprintf("These serve queue %s. As a pool, each is used only when those before it are full or failing.", p.queue)),
			p.groups[0], strings.Join(p.groups, `", "`))
	}
	b.WriteString(suggestedBudget)
	if len(d.leftOut) > 0 {
		b.WriteString("\n")
	}
	for _, sentence := range d.LeftOut() {
		b.WriteString(comment(sentence))
	}
	if len(d.slurmConf) > 0 {
		fmt.Fprintf(&b, "\n%s#   %s\n", comment(SlurmConfAdvice), strings.Join(d.slurmConf, "\n#   "))
	}
	return b.String()
}

func (g group) write(b *strings.Builder) {
	var about []string
	if g.launches != "" {
		about = append(about, g.launches)
	} else if g.shape.CPUs > 0 {
		about = append(about, fmt.Sprint(g.shape.CPUs, " CPUs a node"))
	}
	if g.spot {
		about = append(about, "Spot")
	}
	about = append(about, "in queue "+strings.Join(g.queues, " and "))
	if len(g.queues) == 0 {
		about[len(about)-1] = fmt.Sprintf("No queue has nodes named %s-<n>. If they have other names, set nodes to their hostlist.", g.name)
	}
	fmt.Fprintf(b, "\n%s[group.%s]\n", comment(strings.Join(about, ", ")), toml.Key{g.name})
	if g.hostlist != "" {
		b.WriteString(text("nodes", g.hostlist).String())
	}
	line := func(setting string, nodes int, meaning string) {
		fmt.Fprintf(b, "%-23s # %s\n", fmt.Sprint(setting, " = ", nodes), meaning)
	}
	line("min", g.Floor, "nodes that are always up")
	line("base_max", g.Ceiling, "the ceiling while no job waits")
	line("max", g.Ceiling, "the most that waiting jobs may raise it to")
	line("# warm", 1, "spare nodes, so that the next job doesn't wait for a boot")
}

func text(name, value string) key { return key{name: name, text: value} }

func (k key) String() string {
	if k.text == "" {
		return fmt.Sprintf("%s = %d\n", k.name, k.number)
	}
	line, _ := toml.Marshal(map[string]string{k.name: k.text}) // text always has a TOML form
	return string(line)
}

// comment keeps a service's words from ending the comment.
func comment(text string) string { return "# " + oneLine(text) + "\n" }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

type pool struct {
	queue  string
	groups []string
}

// pools suggests groups that could stand in for each other, Spot first: those
// that share a queue and offer the same GRES.
func (d *Draft) pools() (pools []pool) {
	left := slices.Clone(d.groups)
	slices.SortStableFunc(left, func(a, b group) int {
		if a.spot == b.spot {
			return cmp.Compare(a.shape.Weight, b.shape.Weight)
		} else if a.spot {
			return -1
		}
		return 1
	})
	for len(left) > 0 {
		first := left[0]
		left = left[1:]
		for _, queue := range first.queues {
			p := pool{queue, []string{first.name}}
			left = slices.DeleteFunc(left, func(g group) bool {
				alike := slices.Contains(g.queues, queue) && slices.Equal(g.shape.GRES, first.shape.GRES)
				if alike {
					p.groups = append(p.groups, g.name)
				}
				return alike
			})
			if len(p.groups) > 1 {
				pools = append(pools, p)
				break
			}
		}
	}
	return pools
}
