package learn

import (
	_ "embed"
	"encoding/json"
	"math"
	"sync"
	"time"
)

// format changes with the meaning or the shape of anything in the state.
const format = 2

// state is what survives a restart.
type state struct {
	Format  int       `json:"format"`
	Seen    time.Time `json:"seen"`
	Network network   `json:"network"`
	History history   `json:"history"`
	Account account   `json:"account"`
}

//go:embed prior.json
var priorJSON []byte

// prior is the network that every group starts with. Train makes it.
var prior = sync.OnceValue(func() (n network) {
	if err := json.Unmarshal(priorJSON, &n); err != nil {
		panic(err)
	}
	return n
})

func newState(now time.Time) state {
	return state{Format: format, Seen: now, Network: prior(), History: history{Clock: longAgo, Faded: longAgo}}
}

// sound reports whether the state is of this format and its numbers are still
// numbers. Any that isn't soon spreads to one of those tried here.
func (s *state) sound() bool {
	sum := float64(s.Network.Base[0]+s.Network.Bias[0]) + s.History.Clock + s.Account.Balance + s.Account.Paid
	return s.Format == format && !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

// MarshalJSON never fails, so that the learner can't keep the rest of the
// daemon's state from being saved.
func (l *Learner) MarshalJSON() ([]byte, error) {
	if text, err := json.Marshal(&l.state); err == nil {
		return text, nil
	}
	return []byte("{}"), nil
}

// UnmarshalJSON starts afresh from a state that it can't use.
func (l *Learner) UnmarshalJSON(text []byte) error {
	*l = Learner{}
	if json.Unmarshal(text, &l.state) != nil {
		l.state = state{}
	}
	return nil
}
