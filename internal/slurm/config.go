package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"scalerd/internal/cluster"
)

// config is what a read needs from "scontrol show config".
type config struct {
	cluster.Settings
	slurmUID    int
	accounting  bool
	privateData []string
	suspendTime time.Duration // never, if Slurm leaves idle nodes up

	exemptNodes      string
	exemptPartitions []string
	exemptStates     []string
}

// never is a SuspendTime of INFINITE. As the longest, it wins where the longest does.
const never = time.Duration(1<<63 - 1)

func parseConfig(text string) (config, error) {
	settings := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, "="); ok {
			key = strings.TrimSpace(key)
			settings[key] = cmp.Or(settings[key], orEmpty(strings.TrimSpace(value)))
		}
	}
	// SuspendTimeout is the last of the settings that matter.
	if settings["SLURM_VERSION"] == "" || !strings.HasSuffix(settings["SuspendTimeout"], " sec") {
		return config{}, errCut
	}
	var v values
	name, uid, _ := strings.Cut(strings.TrimSuffix(settings["SlurmUser"], ")"), "(")
	selection := strings.ToUpper(settings["SelectTypeParameters"])
	c := config{
		Settings: cluster.Settings{
			NoPowerSaving:  settings["SuspendProgram"] == "",
			Version:        settings["SLURM_VERSION"],
			SlurmUser:      name,
			ResumeTimeout:  v.seconds(settings["ResumeTimeout"]),
			SuspendTimeout: v.seconds(settings["SuspendTimeout"]),
			SlurmdTimeout:  v.seconds(cmp.Or(settings["SlurmdTimeout"], "0")),
			WholeNodes:     settings["SelectType"] == "select/linear",
			WholeCores:     strings.Contains(selection, "CR_SOCKET") || slices.ContainsFunc(list(selection), takesCores),
			MaxNodeCount:   v.optional(settings["MaxNodeCount"]),
			EnforcesLimits: slices.Contains([]string{"ALL", "ANY"}, settings["EnforcePartLimits"]),
			CountsMemory:   strings.Contains(selection, "MEMORY"),
		},
		slurmUID:         v.number(uid),
		accounting:       strings.HasSuffix(settings["AccountingStorageType"], "slurmdbd"),
		privateData:      list(settings["PrivateData"]),
		suspendTime:      v.suspendTime(settings["SuspendTime"]),
		exemptNodes:      settings["SuspendExcNodes"],
		exemptPartitions: list(settings["SuspendExcParts"]),
		exemptStates:     list(strings.ToUpper(settings["SuspendExcStates"])),
	}
	return c, v.err
}

func takesCores(parameter string) bool {
	return parameter == "CR_CORE" || parameter == "CR_CORE_MEMORY"
}

func (v *values) seconds(text string) time.Duration {
	return time.Duration(min(v.number(strings.TrimSuffix(text, " sec")), longest)) * time.Second
}

// suspendTime parses a SuspendTime. It is 0 only where a wider setting applies.
func (v *values) suspendTime(text string) time.Duration {
	switch text {
	case "", "GLOBAL":
		return 0
	case "INFINITE", "NONE", "UNLIMITED", "-1", "-1 sec":
		return never
	}
	return max(v.seconds(text), time.Second)
}

// checkRights sets Admin, and fails if PrivateData hides anything from this user.
func (c *Client) checkRights(ctx context.Context, conf *config) error {
	level, err := c.adminLevel(ctx, conf)
	if err != nil {
		return err
	}
	conf.Admin = level == "Administrator"
	if conf.Admin || level == "Operator" {
		return nil
	}
	for _, private := range conf.privateData {
		if slices.Contains([]string{"jobs", "nodes", "partitions", "reservations"}, private) && !slices.Contains(c.mayMiss, private) {
			return fmt.Errorf("%w: Slurm has PrivateData=%s; run scalerd as the SlurmUser, %s, or give its user AdminLevel=Admin",
				ErrHidden, private, conf.SlurmUser)
		}
	}
	return nil
}

// adminLevel asks the controller, whose copy of the accounts decides and outlasts slurmdbd.
func (c *Client) adminLevel(ctx context.Context, conf *config) (string, error) {
	if c.uid == 0 || c.uid == conf.slurmUID {
		return "Administrator", nil
	}
	if !conf.accounting {
		return "None", nil
	}
	uid := strconv.Itoa(c.uid)
	args := []string{"-o", "show", "assoc_mgr", "flags=users"}
	if me, err := user.LookupId(uid); err == nil { // a directory's user may be unknown here: then list all
		args = append(args, "users="+me.Username)
	}
	out, err := c.run(ctx, scontrol(args...))
	for line := range strings.Lines(out) {
		if strings.HasSuffix(valueOf(line, "UserName="), "("+uid+")") {
			return valueOf(line, " AdminLevel="), nil
		}
	}
	return "None", err
}
