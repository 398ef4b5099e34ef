package learn

import (
	"encoding/json"
	"math"
	"math/rand/v2"
)

// Course holds the examples of one site, for Train.
type Course struct{ examples []example }

// Take moves a learner's examples to the course. Called after each cycle, it
// misses none, and leaves the learner none to learn from.
func (c *Course) Take(l *Learner) {
	c.examples = append(c.examples, l.deck.examples...)
	l.deck.examples = l.deck.examples[:0]
}

const (
	trainSteps = 36000
	trainBatch = 256
	trainRate  = 0.01
	trainDecay = 0.02
)

// Train fits a new network to the courses, each counting the same, by AdamW.
// It returns the text of prior.json.
func Train(courses []*Course) ([]byte, error) { return json.Marshal(train(courses, trainSteps)) }

func train(courses []*Course, steps int) *network {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the same courses must give the same network
	var n, gradient network
	weights, slopes := n.general(), gradient.general()
	for _, w := range weights {
		*w = float32(random.NormFloat64() / 8)
	}
	for k := range n.Base {
		n.Base[k] = -5
	}
	mean, square := make([]float64, len(weights)), make([]float64, len(weights))
	for step := 1; step <= steps; step++ {
		gradient = network{}
		for i := range trainBatch {
			examples := courses[(step+i)%len(courses)].examples
			n.descend(&gradient, &examples[random.IntN(len(examples))], 1, 4*worstMiss)
		}
		rate := trainRate * min(float64(step)/200, 1) * (1 - float64(step)/float64(steps))
		for i, w := range weights {
			slope := float64(*slopes[i])
			mean[i] += (slope - mean[i]) / 10
			square[i] += (slope*slope - square[i]) / min(float64(step), 100)
			*w += float32(rate * (mean[i]/(math.Sqrt(square[i])+slack) - trainDecay*float64(*w)))
		}
	}
	return &n
}

// general lists the weights that all sites start with.
func (n *network) general() (weights []*float32) {
	layers := n.layers()
	for _, layer := range layers[:len(layers)-numDepths] {
		for i := range layer {
			weights = append(weights, &layer[i])
		}
	}
	return weights
}
