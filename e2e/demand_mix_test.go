//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A mix is a few random jobs, and groups and partitions that only they use.
// It has enough nodes for all of them to start at once.
type mix struct {
	name    string
	summary string
	conf    []string
	earlier [][]string // sbatch options of jobs that hold booting nodes already
	queued  [][]string // and of those submitted behind the fence
}

const (
	mixCPUNodes = 16 // in each of two groups
	mixGPUNodes = 12
)

type mixer struct {
	*rand.Rand
	name      string
	cpus      int    // of the smaller CPU nodes
	exclusive string // the CPU partition's setting, if it has one
}

func newMix(seed uint64, index int) mix {
	m := mixer{Rand: rand.New(rand.NewPCG(seed, uint64(index))), name: fmt.Sprintf("m%d", index)}
	m.cpus = m.oneOf(8, 16, 32)
	m.exclusive = m.rarely("OverSubscribe=EXCLUSIVE")
	threads, bigCPUs, gpus := m.oneOf(1, 1, 2), m.cpus*m.oneOf(1, 1, 2), m.oneOf(4, 8)
	nodes := func(group string, count, cpus, threads int, more string) string {
		return fmt.Sprintf("NodeName=%s%s-[1-%d] State=CLOUD NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket=%d ThreadsPerCore=%d RealMemory=%d %s",
			m.name, group, count, cpus/threads, threads, cpus*4096, more)
	}
	made := mix{name: m.name, conf: []string{
		nodes("a", mixCPUNodes, m.cpus, threads, "Weight=1 Features=a,x86"),
		nodes("b", mixCPUNodes, bigCPUs, threads, "Weight=10 Features=b,x86"),
		nodes("g", mixGPUNodes, 32, 1, fmt.Sprintf("Gres=gpu:a10:%d,fpga:2", gpus)),
		fmt.Sprintf("PartitionName=%[1]s Nodes=%[1]sa-[1-%[2]d],%[1]sb-[1-%[2]d] %[3]s", m.name, mixCPUNodes, m.exclusive),
		fmt.Sprintf("PartitionName=%[1]sg Nodes=%[1]sg-[1-%[2]d]", m.name, mixGPUNodes),
	}}
	made.summary = fmt.Sprintf("%s: a has %d CPUs, b %d, %d to a core; g has %d GPUs %s", m.name, m.cpus, bigCPUs, threads, gpus, m.exclusive)
	for range m.oneOf(0, 1, 2) {
		made.earlier = append(made.earlier, strings.Fields(m.job(m.IntN(plainForms))))
	}
	// Only a mix's last job can be heterogeneous. Those wait for the backfill
	// scheduler, so the order of later jobs would depend on which scheduler ran first.
	for range m.between(1, 4) {
		made.queued = append(made.queued, strings.Fields(m.job(m.IntN(hetForm))))
	}
	made.queued = append(made.queued, strings.Fields(m.job(index%(hetForm+1))))
	return made
}

func (m mixer) oneOf(values ...int) int  { return values[m.IntN(len(values))] }
func (m mixer) between(low, top int) int { return low + m.IntN(top-low+1) }

func (m mixer) rarely(text string) string {
	if m.IntN(12) == 0 {
		return text
	}
	return ""
}

// The forms below plainForms start at once, on any node.
const plainForms, hetForm = 6, 26

func (m mixer) job(form int) string {
	cpu := func(format string, args ...any) string { return "-p " + m.name + " " + fmt.Sprintf(format, args...) }
	gpu := func(format string, args ...any) string { return "-p " + m.name + "g " + fmt.Sprintf(format, args...) }
	some, few, nodes := m.between(1, m.cpus), m.between(1, 4), m.between(2, 4)
	switch form {
	case 0:
		return cpu("-c%d", some)
	case 1:
		return cpu("-n%d", m.between(2, 3*m.cpus))
	case 2:
		return cpu("-c%d --mem=%dG", few, m.between(1, 4*m.cpus))
	case 3:
		return cpu("-N%d --ntasks-per-node=%d", nodes, some)
	case 4:
		return gpu("--gres=gpu:%d -c%d", few, m.between(1, 16))
	case 5:
		return cpu("-N%d --exclusive", few)
	case 6:
		return cpu("-n%d -c%d", m.between(2, 8), few)
	case 7:
		if m.exclusive != "" { // Slurm refuses more than the node has for each of its CPUs
			return cpu("-n%d --mem-per-cpu=2G", some)
		}
		return cpu("-n%d --mem-per-cpu=%dG", m.between(2, m.cpus), m.oneOf(2, 6, 8))
	case 8:
		return cpu("-N%d -n%d", nodes, m.between(nodes, nodes*m.cpus))
	case 9:
		return cpu("-N%d-%d %s", few, few+m.between(1, 2), m.rarely("--exclusive"))
	case 10:
		return cpu("-N%d --mem=0", m.between(1, 2))
	case 11:
		return gpu("--gpus=%d", m.between(1, 12))
	case 12:
		return gpu("-n%d --gpus-per-task=%d", m.between(1, 6), m.between(1, 2))
	case 13:
		return gpu("-N%d --gpus-per-node=a10:%d", m.between(1, 3), few)
	case 14:
		return gpu("--gpus=%d --cpus-per-gpu=%d", m.between(1, 6), m.oneOf(2, 8, 12))
	case 15:
		return gpu("--gres=gpu:%d --mem-per-gpu=%dG", m.between(1, 2), m.oneOf(16, 48))
	case 16:
		return gpu("--sockets-per-node=1 --gpus-per-socket=%d --gres=fpga:1", few)
	case 17:
		return cpu("-N%d -c%d -C %s", few, some, []string{"b", "b&x86", "a|b", "(a|b)&x86", "[a|b]"}[m.IntN(5)])
	case 18:
		return cpu("-N%d -C [a*%d&b*2]", few+2, few)
	case 19:
		return cpu("-N%d -w %sb-%d", m.between(1, 2), m.name, m.between(9, mixCPUNodes))
	case 20:
		return cpu("-c%d -x %sa-[1-%d]", some, m.name, few)
	case 21:
		return cpu("-c%d -a 0-%d:%d", some, m.between(2, 11), m.between(2, 3))
	case 22:
		return cpu("-c%d -a 1-40%%%d", some, few)
	case 23:
		return cpu("-N%d %s", nodes, []string{"--hold", "--begin=now+1hour"}[m.IntN(2)])
	case 24:
		return fmt.Sprintf("-p %[1]s,%[1]sg -c%[2]d", m.name, some)
	case 25:
		return cpu("-n%d --threads-per-core=1", some)
	}
	return cpu("-c%d : %s", some, gpu("--gres=gpu:%d", few))
}
