package config

import (
	"encoding/json"
	"fmt"
	"time"
)

// MarshalJSON writes the policy with the file's own tables, keys and units, and
// every default filled in. A key that is unset and has no default is null.
func (p Policy) MarshalJSON() ([]byte, error) {
	var groups, pools object
	for _, g := range p.Groups {
		windows := make([]object, len(g.Schedules))
		for i := range g.Schedules {
			windows[i] = scheduleKeys.object(&g.Schedules[i])
		}
		groups = append(groups, member{g.Name, append(groupKeys.object(&g), member{"schedule", windows})})
	}
	for _, pool := range p.Pools {
		pools = append(pools, member{pool.Name, poolKeys.object(&pool)})
	}
	return object{
		{"daemon", daemonKeys.object(&p.Daemon)},
		{"slurm", slurmKeys.object(&p.Slurm)},
		{"pcs", pcsKeys.object(&p.PCS)},
		{"asg", asgKeys.object(&p.ASG)},
		{"eks", eksKeys.object(&p.EKS)},
		{"batch", batchKeys.object(&p.Batch)},
		{"gce", gceKeys.object(&p.GCE)},
		{"gke-aws", gkeAWSKeys.object(&p.GKEAWS)},
		{"group", groups},
		{"pool", pools},
		{"budget", budgetKeys.object(&p.Budget)},
	}.MarshalJSON()
}

// object is a JSON object that keeps its order.
type object []member

type member struct {
	name  string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "%q:%s", m.name, value)
	}
	return append(text, '}'), nil
}

func (s schema[T]) object(from *T) object {
	o := make(object, len(s))
	for i, k := range s {
		o[i] = member{k.name, written(k.get(from))}
	}
	return o
}

// written returns a value in the form that the file gives it.
func written(value any) any {
	switch v := value.(type) {
	case time.Duration:
		return FormatDuration(v)
	case Step:
		if v.Percent > 0 {
			return fmt.Sprintf("%g%%", v.Percent)
		}
		return v.Count
	case []DateRange:
		dates := make([]string, len(v))
		for i, r := range v {
			dates[i] = r.String()
		}
		return dates
	case fmt.Stringer:
		return v.String()
	}
	return value
}
