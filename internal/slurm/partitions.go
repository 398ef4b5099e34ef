package slurm

import (
	"fmt"
	"strings"
	"time"

	"scalerd/internal/cluster"
)

var partitionsCall = scontrol("--all", "--oneliner", "show", "partitions")

type partition struct {
	cluster.Partition
	hosts    string
	nodeSets []string
	// These are 0 where the cluster's own setting applies.
	suspendTime, resumeTimeout, suspendTimeout time.Duration
}

func parsePartitions(text string) ([]partition, error) {
	if strings.HasPrefix(text, "No partitions in the system") {
		return nil, nil
	}
	if !strings.HasPrefix(text, "PartitionName=") || !strings.HasSuffix(text, "\n") {
		return nil, errCut
	}
	var all []partition
	for record := range strings.SplitSeq(strings.TrimPrefix(text, "PartitionName="), "\nPartitionName=") {
		var v values
		name, _, _ := strings.Cut(record, " ")
		timeout := func(key string) time.Duration {
			if d := v.suspendTime(valueOf(record, key)); d != never {
				return d
			}
			return 0
		}
		state := valueOf(record, " State=")
		all = append(all, partition{
			Partition: cluster.Partition{
				Name:      name,
				Up:        state == "UP" || state == "DRAIN", // a draining partition starts the jobs that it has
				Tier:      v.number(valueOf(record, " PriorityTier=")),
				MinNodes:  v.number(valueOf(record, " MinNodes=")),
				MaxNodes:  v.optional(valueOf(record, " MaxNodes=")),
				MaxTime:   v.limit(valueOf(record, " MaxTime=")),
				Exclusive: valueOf(record, " OverSubscribe=") == "EXCLUSIVE" || takesWholeNodes(valueOf(record, " Exclusive=")),
			},
			hosts:          valueOf(record, " Nodes="),
			nodeSets:       list(valueOf(record, " NodeSets=")),
			suspendTime:    v.suspendTime(valueOf(record, " SuspendTime=")),
			resumeTimeout:  timeout(" ResumeTimeout="),
			suspendTimeout: timeout(" SuspendTimeout="),
		})
		if v.err != nil {
			return nil, fmt.Errorf("partition %.64q: %w", name, v.err)
		}
	}
	return all, nil
}

// takesWholeNodes reads the Exclusive field of a partition or job, which 24.11 lacks.
func takesWholeNodes(exclusive string) bool { return exclusive == "NODE" || exclusive == "TOPO" }
