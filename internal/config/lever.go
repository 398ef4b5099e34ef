package config

// Lever says how a provider's groups come by their nodes.
type Lever int

// The levers.
const (
	// LeverLimits has Slurm launch the nodes, and list as many as the cloud's ceiling.
	LeverLimits Lever = iota
	// LeverFences has Slurm launch them, with no cloud to tell.
	LeverFences
	// LeverHosts has Slurm launch them, on hosts that the cloud's limits provide.
	LeverHosts
	// LeverSize has scalerd launch them, and end chosen ones.
	LeverSize
	// LeverFloor has the service launch them as the floor rises, and choose which to end.
	LeverFloor
)

// Lever returns the provider's lever.
func (p Provider) Lever() Lever {
	switch p {
	case ProviderSlurm:
		return LeverFences
	case ProviderGCE:
		return LeverHosts
	case ProviderASG, ProviderEKS, ProviderBatch:
		return LeverSize
	case ProviderGKEAWS:
		return LeverFloor
	default:
		return LeverLimits
	}
}

// NodesJoin reports whether a node exists in Slurm only from the time that its
// slurmd joins, with placeholders standing for the rest.
func (l Lever) NodesJoin() bool { return l == LeverSize || l == LeverFloor }
