//go:build e2e

package lab

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Options describe a lab. Every field but Groups has a default.
type Options struct {
	Version Version // default 24.11
	Groups  []Group

	SuspendTime    time.Duration // default 10 minutes
	ResumeTimeout  time.Duration // default 2 minutes
	SuspendTimeout time.Duration // default 2 seconds

	// QuickStart starts a job as soon as its nodes have booted, where Slurm
	// takes up to 30 s. It does so with a PrologSlurmctld, so leave it off in
	// tests that restart the controller or evict a job while nodes boot.
	QuickStart bool
	// Partitions adds settings, such as "MaxTime=60", to partitions by name.
	Partitions map[string]string
	// Conf holds more lines of slurm.conf. One that sets a key of the lab's own replaces it.
	Conf []string
}

// Group is a set of like cloud nodes: Name-1, Name-2 and so on.
type Group struct {
	Name     string
	Count    int
	Capacity int // the most that SetNodes may ask for; default Count

	CPUs       int      // default 4
	Memory     int      // MiB; default 16384
	Features   []string // default the group's name
	Weight     int      // default 1
	GRES       string   // such as "gpu:a10:4" or "gpu:2,fpga:1"
	Partitions []string // default "batch"; the first group's first is Slurm's default
	Conf       string   // more settings for its NodeName lines, such as "ThreadsPerCore=2"
	Boot       Boot
	// Joins makes the nodes placeholders. Real ones come with Join, up to Capacity in all.
	Joins bool

	absent map[string]bool // nodes below Count that SetNodes has removed
}

// Nodes returns the names of the group's nodes.
func (g Group) Nodes() []string {
	return slices.DeleteFunc(g.first(g.Count), func(node string) bool { return g.absent[node] })
}

func (g Group) shape() string {
	shape := fmt.Sprintf("NodeAddr=127.0.0.1 CPUs=%d RealMemory=%d Weight=%d %s", g.CPUs, g.Memory, g.Weight, g.Conf)
	if len(g.Features) > 0 {
		shape += " Features=" + strings.Join(g.Features, ",")
	}
	if g.GRES != "" {
		shape += " Gres=" + g.GRES
	}
	return shape
}

func (g Group) first(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = g.Name + "-" + strconv.Itoa(i+1)
	}
	return names
}

func (o Options) withDefaults() Options {
	o.Version = cmp.Or(o.Version, V2411)
	o.SuspendTime = cmp.Or(o.SuspendTime, 10*time.Minute)
	o.ResumeTimeout = cmp.Or(o.ResumeTimeout, 2*time.Minute)
	o.SuspendTimeout = cmp.Or(o.SuspendTimeout, 2*time.Second)
	o.Groups = slices.Clone(o.Groups)
	for i := range o.Groups {
		g := &o.Groups[i]
		g.Capacity = max(g.Capacity, g.Count)
		if g.Joins {
			g.Capacity = max(g.Capacity, 4*g.Count)
		}
		g.CPUs = cmp.Or(g.CPUs, 4)
		g.Memory = cmp.Or(g.Memory, 16384)
		g.Weight = cmp.Or(g.Weight, 1)
		if g.Features == nil {
			g.Features = []string{g.Name}
		}
		if g.Partitions == nil {
			g.Partitions = []string{"batch"}
		}
	}
	return o
}

const baseConf = `ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=DIR/run/munge.sock,cred_expire=10
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool/%n
SlurmctldPidFile=DIR/run/slurmctld.pid
SlurmdPidFile=DIR/run/%n.pid
SlurmctldLogFile=DIR/log/slurmctld.log
SlurmdLogFile=DIR/log/%n.log
ResumeProgram=DIR/resume
SuspendProgram=DIR/suspend
ResumeRate=0
SuspendRate=0
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1024
ReturnToService=2
MinJobAge=3600
KillWait=2
TreeWidth=65533
DebugFlags=NO_CONF_HASH
SlurmdParameters=config_overrides
SlurmctldParameters=cloud_dns,idle_on_node_suspend,power_save_interval=1,power_save_min_interval=0
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0,bf_interval=1`

// settings returns the lines of slurm.conf that are not nodes or partitions.
func (l *Lab) settings() []string {
	o := l.options
	lines := strings.Split(strings.ReplaceAll(baseConf, "DIR", l.Dir), "\n")
	lines = append(lines,
		"SlurmUser="+SlurmUser.Name,
		"PluginDir="+l.libDir+"/slurm-wlm",
		fmt.Sprint("SlurmctldPort=", l.ports[0]),
		fmt.Sprint("SuspendTime=", int(o.SuspendTime.Seconds())),
		fmt.Sprint("ResumeTimeout=", int(o.ResumeTimeout.Seconds())),
		fmt.Sprint("SuspendTimeout=", int(o.SuspendTimeout.Seconds())))
	if o.Version == V2205 {
		lines = append(lines, "PrivateData=cloud")
	}
	if o.QuickStart {
		lines = append(lines, "PrologSlurmctld="+l.Dir+"/prolog")
	}
	if slices.ContainsFunc(o.Groups, func(g Group) bool { return g.Joins }) {
		lines = append(lines, fmt.Sprint("MaxNodeCount=", len(l.ports)))
	}
	types := []string{"gpu"}
	for _, g := range o.Groups {
		for _, r := range g.resources() {
			if !slices.Contains(types, r.name) {
				types = append(types, r.name)
			}
		}
	}
	lines = append(lines, "GresTypes="+strings.Join(types, ","))
	for _, extra := range o.Conf {
		key, _, _ := strings.Cut(extra, "=")
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, key+"=") })
	}
	return lines
}

func (l *Lab) slurmConf() string {
	lines := l.settings()
	var partitions []string
	members := map[string][]string{}
	ports := l.ports[1:]
	for _, g := range l.options.Groups {
		shape, inPartition := "State=CLOUD "+g.shape(), g.Nodes()
		if g.Joins {
			shape, inPartition = "State=FUTURE "+g.shape(), []string{g.Name}
			lines = append(lines, fmt.Sprintf("NodeSet=%s Feature=%[1]s", g.Name))
		}
		for i, node := range g.first(g.Count) {
			if !g.absent[node] {
				lines = append(lines, fmt.Sprintf("NodeName=%s Port=%d %s", node, ports[i], shape))
			}
		}
		ports = ports[g.Capacity:]
		for _, p := range g.Partitions {
			if !slices.Contains(partitions, p) {
				partitions = append(partitions, p)
			}
			members[p] = append(members[p], inPartition...)
		}
	}
	for i, p := range partitions {
		line := fmt.Sprintf("PartitionName=%s Nodes=%q %s", p, strings.Join(members[p], ","), l.options.Partitions[p])
		if i == 0 {
			line += " Default=YES"
		}
		lines = append(lines, line)
	}
	return strings.Join(append(lines, l.options.Conf...), "\n") + "\n"
}

type resource struct{ name, kind, count string }

func (g Group) resources() []resource {
	var all []resource
	for item := range strings.FieldsFuncSeq(g.GRES, func(r rune) bool { return r == ',' }) {
		parts := strings.Split(item, ":")
		r := resource{name: parts[0], count: parts[len(parts)-1]}
		if len(parts) == 3 {
			r.kind = parts[1]
		}
		all = append(all, r)
	}
	return all
}

// gresConf returns gres.conf, and how many GPU device files it names.
func (l *Lab) gresConf() (conf string, devices int) {
	conf = "AutoDetect=off\n"
	for _, g := range l.options.Groups {
		used := 0
		for _, r := range g.resources() {
			conf += fmt.Sprintf("NodeName=%s-[1-%d] Name=%s", g.Name, max(g.Capacity, 1), r.name)
			if r.kind != "" {
				conf += " Type=" + r.kind
			}
			if count, err := strconv.Atoi(r.count); err == nil && r.name == "gpu" {
				conf += fmt.Sprintf(" File=%s/run/gpu[%d-%d]\n", l.Dir, used, used+count-1)
				used += count
			} else {
				conf += " Count=" + r.count + " Flags=CountOnly\n"
			}
		}
		devices = max(devices, used)
	}
	return conf, devices
}
