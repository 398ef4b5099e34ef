package learn

import "math/rand/v2"

// example is one depth of a lesson.
type example struct {
	shared  [numShared]float32
	own     [numOwn]float32
	outcome outcome
	depth   int
	weight  float32 // how many like it it stands for
}

// deck holds recent examples, to be learned from in random order. In the order
// in which they come, the network would forever chase the last burst.
type deck struct {
	examples []example
	random   rand.PCG
	owed     float32
}

// deckRoom is a deck's size where so many groups learn. Past two, they share the
// memory of two.
func deckRoom(groups int) int {
	return min(deckSize, max(leastDeck, 2*deckSize/max(groups, 1)))
}

// add takes a sample of a lesson's rows, and returns how many draws are due.
// Most rows foresaw nothing and saw nothing, so a few stand for the rest.
func (d *deck) add(l *lesson, room int) (due int) {
	for depth := range l.rows {
		r := &l.rows[depth]
		chance := dealShare
		if r.outcome.sum() == 0 {
			chance *= min(r.forecast.sum()+0.01, 1)
		}
		if d.owed += chance; d.owed < 1 {
			continue
		}
		d.owed--
		if e := (example{l.shared, r.own, r.outcome, depth, dealShare / chance}); len(d.examples) < room {
			d.examples = append(d.examples, e)
		} else {
			*d.draw() = e
		}
		if len(d.examples) >= leastDeck {
			due++
		}
	}
	return due
}

func (d *deck) draw() *example { return &d.examples[d.random.Uint64()%uint64(len(d.examples))] }
