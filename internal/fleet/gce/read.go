package gce

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gcpapi"
)

// The autoscaler's modes, besides OFF.
const (
	modeOn           = "ON"
	modeOnlyScaleOut = "ONLY_SCALE_OUT"
)

// nodeGroup is a group as scalerd sees it, with what an update needs.
type nodeGroup struct {
	fleet.Group
	name, mode, fingerprint string
	hosts                   int      // without those being created
	empty                   []string // the hosts that may be deleted
}

func (g *nodeGroup) autoscaled() bool { return g.mode == modeOn || g.mode == modeOnlyScaleOut }

func (g *nodeGroup) lastEmpty(hosts int) []string { return g.empty[len(g.empty)-hosts:] }

// Read returns the named groups.
func (p *Provider) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, gcpapi.CallTimeout)
	defer cancel()
	return fleet.ReadEach(names, func(name string) (fleet.Group, error) {
		g, err := p.read(ctx, name)
		return g.Group, err
	}), nil
}

// read asks for the operation first, so that the limits are never older than its end.
func (p *Provider) read(ctx context.Context, name string) (nodeGroup, error) {
	perHost := p.perHost.Get(name)
	if perHost < 1 {
		return nodeGroup{}, fleet.Refuse(fleet.Unsupported, "%s has no nodes_per_host: add it to the policy", title(name))
	}
	g := nodeGroup{name: name}
	var err error
	if g.Status, g.Detail, err = p.progress(ctx, name); err != nil {
		return nodeGroup{}, gcpapi.Explain("read the last update of "+title(name), err)
	}
	got, err := p.get(ctx, name)
	if err == nil && (got == nil || got.Name == "") {
		err = gcpapi.ErrEmptyReply
	}
	if err != nil {
		return nodeGroup{}, gcpapi.Explain("read "+title(name), err)
	}
	hosts, err := p.hosts(ctx, name)
	if err != nil {
		return nodeGroup{}, gcpapi.Explain("list the hosts of "+title(name), err)
	}
	g.describe(got, hosts, perHost)
	return g, nil
}

func (g *nodeGroup) describe(got *compute.NodeGroup, hosts []*compute.NodeGroupNode, perHost int) {
	if g.fingerprint = got.Fingerprint; got.AutoscalingPolicy != nil {
		g.mode = got.AutoscalingPolicy.Mode
	}
	for _, host := range hosts {
		if host.Status != "CREATING" {
			g.hosts++
		}
		switch {
		case host.Status == "READY" && len(host.Instances) == 0:
			g.empty = append(g.empty, host.Name)
		case !g.autoscaled() && host.Status == "CREATING", g.mode != modeOn && host.Status == "DELETING":
			g.Status, g.Detail = fleet.Updating, "" // perhaps since before a restart
		}
	}
	if got.Status != "READY" {
		g.Status, g.Detail = fleet.Unavailable, got.Status
	}

	most, kept := config.MaxGCEHosts*perHost, (g.hosts-len(g.empty))*perHost
	g.Range = fleet.Range{Most: most, Step: perHost}
	if g.autoscaled() {
		g.Floor, g.Ceiling = int(got.AutoscalingPolicy.MinNodes)*perHost, int(got.AutoscalingPolicy.MaxNodes)*perHost
		if g.mode == modeOnlyScaleOut {
			// The floor falls first, or Google would replace what is deleted, and the ceiling last.
			g.Vacant = g.lastEmpty(min(max(g.hosts-g.Floor/perHost, 0), len(g.empty)))
			kept = g.hosts * perHost
		}
		g.Range.Least.Ceiling = max(perHost, min(kept, g.Ceiling))
	} else {
		g.Limits = fleet.Limits{Floor: g.hosts * perHost, Ceiling: most}
		g.Range.Least = fleet.Limits{Floor: kept, Ceiling: most}
	}
	if slices.ContainsFunc(hosts, func(h *compute.NodeGroupNode) bool { return len(h.Instances) > perHost }) {
		g.Warnings = append(g.Warnings, "a host carries more VMs than nodes_per_host: raise that, or keep other VMs off the group")
	}
}

// progress follows the operation that this provider last started on a group.
func (p *Provider) progress(ctx context.Context, name string) (fleet.Status, string, error) {
	started := p.started.Get(name)
	if started == "" {
		return fleet.Ready, "", nil
	}
	operation, err := p.getOperation(ctx, started)
	switch {
	case err != nil && fleet.FaultOf(gcpapi.Explain("", err)) == fleet.NotFound: // Google forgets old ones
	case err != nil:
		return "", "", err
	case operation.Status != "DONE":
		return fleet.Updating, "", nil
	case operation.Error != nil:
		return fleet.Failed, failure(operation), nil
	}
	p.started.Set(name, "")
	return fleet.Ready, "", nil
}

func failure(operation *compute.Operation) string {
	var causes []string
	for _, e := range operation.Error.Errors {
		causes = append(causes, e.Code+": "+e.Message)
	}
	return strings.Join(causes, "; ")
}
