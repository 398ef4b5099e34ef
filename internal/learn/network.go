package learn

// The network forecasts two things for each horizon: the jobs that a depth would
// let start at once, and the boots that this would save, as a part of the depth.
const (
	jobsHead  = 0
	bootsHead = numHorizons
	numHeads  = 2 * numHorizons
	numHidden = 24

	numHorizons = len(horizons)
)

// horizons end this many boots ahead, and each begins where the one before ends.
// No choice rests on the last, which only gives the network more to learn from.
var horizons = [...]float64{0.25, 1, 2.5, 6}

// network is a Poisson regression with one hidden layer, shared by all depths.
// Its outputs are logarithms to base 2.
type network struct {
	Shared [numHidden][numShared]float32 `json:"shared"`
	Own    [numHidden][numOwn]float32    `json:"own"`
	Bias   [numHidden]float32            `json:"bias"`
	Out    [numHidden][numHeads]float32  `json:"out"`
	Base   [numHeads]float32             `json:"base"`
	// Site holds what is peculiar to each depth in this group.
	Site [numDepths][numHidden]float32 `json:"site"`
}

type (
	hidden  [numHidden]float32
	outcome [numHeads]float32
)

// common is the part of the hidden layer's input that all depths share.
func (n *network) common(shared *[numShared]float32) hidden {
	sums := hidden(n.Bias)
	for u := range sums {
		w := &n.Shared[u]
		var a, b float32
		for i := 0; i < numShared; i += 2 {
			a += w[i] * shared[i]
			b += w[i+1] * shared[i+1]
		}
		sums[u] += a + b
	}
	return sums
}

// forward returns the forecast for one depth, and leaves the hidden layer in units.
func (n *network) forward(common *hidden, d int, own *[numOwn]float32, units *hidden) outcome {
	site := &n.Site[d]
	// Four sums at a time keep the processor's adders busy.
	for u := 0; u <= numHidden-4; u += 4 {
		w := (*[4][numOwn]float32)(n.Own[u:])
		a, b, c, e := common[u]+site[u], common[u+1]+site[u+1], common[u+2]+site[u+2], common[u+3]+site[u+3]
		for i, x := range own {
			a, b, c, e = a+w[0][i]*x, b+w[1][i]*x, c+w[2][i]*x, e+w[3][i]*x
		}
		units[u], units[u+1], units[u+2], units[u+3] = a, b, c, e
	}
	out := outcome(n.Base)
	for u, x := range units {
		if x <= 0 {
			continue
		}
		for k := range out {
			out[k] += n.Out[u][k] * x
		}
	}
	for k, x := range out {
		if !(x > -30) { // or NaN
			x = -30
		}
		out[k] = exp2(min(x, 8))
	}
	return out
}

// descend adds rate times the likelihood's gradient for one example to the
// weights of into.
func (n *network) descend(into *network, e *example, rate, worst float32) {
	var units hidden
	common := n.common(&e.shared)
	miss := n.forward(&common, e.depth, &e.own, &units)
	weight := e.weight / (1 + miss.sum()*damping)
	total := float32(slack)
	for k := range miss {
		miss[k] = e.outcome[k] - miss[k]
		total += max(miss[k], -miss[k])
	}
	step := rate * min(weight, worst/total)
	for k := range miss {
		miss[k] *= step
		into.Base[k] += miss[k]
	}
	for u, x := range units {
		if x <= 0 {
			continue
		}
		var pull float32
		for k, m := range miss {
			pull += m * n.Out[u][k]
			into.Out[u][k] += m * x
		}
		into.Bias[u] += pull
		into.Site[e.depth][u] += pull * siteRate
		for i, f := range &e.own {
			into.Own[u][i] += pull * f
		}
		for i, f := range &e.shared {
			into.Shared[u][i] += pull * f
		}
	}
}

// layers lists all the weights, with Site's last.
func (n *network) layers() [][]float32 {
	layers := append(make([][]float32, 0, 2+3*numHidden+numDepths), n.Bias[:], n.Base[:])
	for u := range numHidden {
		layers = append(layers, n.Shared[u][:], n.Own[u][:], n.Out[u][:])
	}
	for d := range n.Site {
		layers = append(layers, n.Site[d][:])
	}
	return layers
}

// blend moves the weights a share of the way to another network's.
func (n *network) blend(toward *network, share float32) {
	targets := toward.layers()
	for k, layer := range n.layers() {
		for i, target := range targets[k] {
			layer[i] += (target - layer[i]) * share
		}
	}
}

func (o *outcome) sum() (total float32) {
	for _, x := range o {
		total += x
	}
	return total
}
