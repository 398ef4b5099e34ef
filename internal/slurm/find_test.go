package slurm

import "testing"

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
