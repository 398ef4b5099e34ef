package control

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
)

// The file has a value in every field of format 1 but the learner, which has a
// format of its own. Dropping or renaming one needs a new format, and a conversion.
func TestAStateOfFormat1OpensWhole(t *testing.T) {
	golden, err := os.ReadFile("testdata/state-1.json")
	if err != nil {
		t.Fatal(err)
	}
	stored, err := readState(func() ([]byte, error) { return golden, nil })
	if err != nil {
		t.Fatal(err)
	}
	saved, err := json.Marshal(stored)
	if err != nil {
		t.Fatal(err)
	}
	want, got := map[string]string{}, map[string]string{}
	flatten("", golden, want)
	flatten("", saved, got)
	for path, value := range want {
		if got[path] != value {
			t.Errorf("%s is %q, want %s", path, got[path], value)
		}
	}
	if _, deep := want["/memory/groups/spot/update/to/ceiling"]; !deep {
		t.Errorf("only %d values were compared", len(want))
	}
}

// flatten collects a document's plain values by their paths.
func flatten(path string, text json.RawMessage, values map[string]string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case json.Unmarshal(text, &object) == nil:
		for key, value := range object {
			flatten(path+"/"+key, value, values)
		}
	case json.Unmarshal(text, &list) == nil:
		for i, value := range list {
			flatten(fmt.Sprint(path, "/", i), value, values)
		}
	default:
		values[path] = string(text)
	}
}
