package slurm

import (
	"errors"
	"strings"
	"testing"
)

func TestParseJobName(t *testing.T) {
	for text, want := range map[string]string{
		"123": "123", " 0123\n": "123", "123_0": "123_0", "123+1": "123+1", "123_[4-9%2]": "123", "123_[4,7,1": "123",
		"": "", "0": "", "-1": "", "123_": "", "123.0": "", "1,2": "", "99999999999": "", "1_99999999999": "", "--help": "",
	} {
		name, err := ParseJobName(text)
		if (err == nil) != (want != "") || err == nil && name.String() != want {
			t.Errorf("%q: got %v, %v; want %q", text, name, err, want)
		}
	}
}

func TestFindPlacesATaskInItsRow(t *testing.T) {
	row := func(fields ...string) string {
		return strings.Join(fields, string(fixtureMark)) + string(fixtureMark) + "\n"
	}
	r := &recorded{outputs: map[string]string{
		"squeue": row("7", "2,10-3000000:3%5", "N/A", "PENDING", "Resources", "") + row("8", "1", "N/A", "RUNNING", "None", "c-1"),
	}}
	for text, want := range map[string][2]int{"7": {7, 0}, "7_1": {8, 0}, "7_2": {7, 0}, "7_10": {7, 1}, "7_2999998": {7, 999997}, "7_11": {}, "7_3000001": {}} {
		name, _ := ParseJobName(text)
		found, err := r.client().Find(t.Context(), name)
		if got := [2]int{int(found.ID), found.Ahead}; got != want || errors.Is(err, ErrNoJob) != (want[0] == 0) {
			t.Errorf("%s: id and tasks ahead %v, %v; want %v", text, got, err, want)
		}
	}
}
