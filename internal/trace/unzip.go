package trace

import (
	"compress/gzip"
	"fmt"
	"io"
)

// counter counts the bytes that are read through it.
type counter struct {
	from  io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	c.bytes += int64(n)
	return n, err
}

// unzipper refuses a gzip bomb long before it reaches maxBytes.
type unzipper struct{ zipped, unzipped counter }

func unzip(file io.Reader) (u *unzipper, err error) {
	u = &unzipper{zipped: counter{from: file}}
	u.unzipped.from, err = gzip.NewReader(&u.zipped)
	return u, err
}

func (u *unzipper) Read(p []byte) (int, error) {
	if u.unzipped.bytes > maxRatio*u.zipped.bytes+16*maxLineBytes {
		return 0, fmt.Errorf("it unzips to more than %d times its size, which no job history does; if it is one, unzip it first", maxRatio)
	}
	return u.unzipped.Read(p)
}
