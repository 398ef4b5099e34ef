package trace

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
)

// Load reads a trace from a file, which is unzipped if its name ends in .gz.
func Load(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	t := &Trace{Skipped: map[Cause]int{}}
	var format swf
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		format.read(t, lines.Text())
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(t.Jobs) == 0 {
		return nil, fmt.Errorf("%s has no job that ran", path)
	}
	t.sort()
	return t, nil
}
