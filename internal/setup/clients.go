package setup

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/slurm"
)

// Slurm is a cluster, and the clients through which it was read.
type Slurm struct {
	BinDir string
	*cluster.Snapshot
}

// ClientFolders returns the folders that hold Slurm's clients: the PATH's, and
// then those of PCS and ParallelCluster below root, the newest release first.
func ClientFolders(root string) []string {
	var clients []string
	for _, pattern := range []string{"opt/slurm/bin/scontrol", "opt/aws/pcs/scheduler/slurm-*/bin/scontrol"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are well formed
		clients = append(clients, found...)
	}
	if onPath, err := exec.LookPath("scontrol"); err == nil {
		clients = append(clients, onPath)
	}
	var folders []string
	for _, client := range slices.Backward(clients) {
		if folder := filepath.Dir(client); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// FindSlurm reads the cluster with the first clients that it answers. A host can
// hold several releases, and a controller refuses any that is newer than itself.
func FindSlurm(ctx context.Context, folders []string) (Slurm, error) {
	if len(folders) == 0 {
		return Slurm{}, QueryError("found no scontrol on the PATH or under /opt/aws/pcs/scheduler or /opt/slurm: run this on a host of the cluster, such as a login node, or give --slurm-bin-dir")
	}
	var failures []error
	for _, folder := range folders {
		folder, err := filepath.Abs(folder)
		if err != nil {
			return Slurm{}, err
		}
		snapshot, err := slurm.New(folder, config.Defaults().Slurm.Timeout).Read(ctx)
		if err == nil {
			return Slurm{folder, snapshot}, nil
		}
		if errors.Is(err, slurm.ErrNoClient) {
			err = errors.New("it must hold scontrol and squeue; give another --slurm-bin-dir")
		}
		failures = append(failures, fmt.Errorf("reading Slurm with the clients in %s: %w", folder, err))
	}
	return Slurm{}, errors.Join(failures...)
}
