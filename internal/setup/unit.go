package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// DropInFile sorts before override.conf, so that "systemctl edit" has the last word.
const DropInFile = "/etc/systemd/system/scalerd.service.d/10-user.conf"

// DropIn is the text of the drop-in that runs the service as a user.
func DropIn(user string) string {
	return fmt.Sprintf("# The cluster's SlurmUser, as \"scalerd init\" found it.\n[Service]\nUser=%s\n", user)
}

// Unit is what the installed service is allowed.
type Unit struct {
	User     string
	Writable []string // folders
}

// ReadUnit reads the unit below root, with its drop-ins. It returns nil if none is installed.
func ReadUnit(root string) (*Unit, error) {
	var files []string
	for _, folder := range []string{"etc", "usr/local/lib", "usr/lib"} {
		path := filepath.Join(root, folder, "systemd/system/scalerd.service")
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			dropIns, _ := filepath.Glob(filepath.Join(root, filepath.Dir(DropInFile), "*.conf")) // the pattern is well formed
			files = append([]string{path}, dropIns...)
			break
		}
	}
	if files == nil {
		return nil, nil
	}
	u := &Unit{User: "root"}
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		options, err := unit.DeserializeOptions(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, o := range options {
			u.set(o.Name, o.Value)
		}
	}
	return u, nil
}

func (u *Unit) set(name, value string) {
	for _, word := range strings.Fields(value) {
		switch name {
		case "User":
			u.User = word
		case "StateDirectory":
			u.Writable = append(u.Writable, filepath.Join("/var/lib", word))
		case "ReadWritePaths":
			u.Writable = append(u.Writable, filepath.Clean(strings.TrimLeft(word, "-+")))
		}
	}
}

func (u *Unit) mayWrite(path string) bool {
	return slices.ContainsFunc(u.Writable, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}
