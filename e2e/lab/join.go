//go:build e2e

package lab

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// Join starts a slurmd for a group that Joins: in a placeholder's place if the
// node has its name, or else as a dynamic node. The instance id may be empty.
// It may be called from any goroutine, as may Unplug.
func (l *Lab) Join(group, node, instanceID string) error {
	l.joining.Lock()
	defer l.joining.Unlock()
	options := []string{node}
	if instanceID != "" {
		options = append(options, "--instance-id="+instanceID)
	}
	ports := l.ports[1:]
	for _, g := range l.options.Groups {
		if g.Name == group && !slices.Contains(g.Nodes(), node) {
			place := g.Count + l.joined[group]
			if l.joined[group]++; place >= g.Capacity {
				return fmt.Errorf("the lab's group %s has used up its Capacity of %d", group, g.Capacity)
			}
			options = append(options, "-Z", fmt.Sprintf("--conf=Port=%d %s", ports[place], g.shape()))
		}
		ports = ports[g.Capacity:]
	}
	return os.WriteFile(l.Dir+"/run/cloud", []byte("join "+strings.Join(options, "|")+"\n"), 0)
}

// Unplug kills a node's slurmd without a word to the controller.
func (l *Lab) Unplug(node string) error {
	return os.WriteFile(l.Dir+"/run/cloud", []byte("suspend "+node+"\n"), 0)
}
