//go:build e2e

// Package explain tests status and explain on real Slurm, as an ordinary user
// with no cloud credentials.
package explain

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

// asker runs commands as the ordinary user.
type asker struct {
	*rig.Rig
	t   *testing.T
	url string
}

func start(t *testing.T, o rig.Options) (asker, *rig.Daemon) {
	r := rig.New(t, o)
	d := r.Start()
	d.AwaitGroup(o.Lab.Groups[0].Name, "to be read", func(policy.GroupPlan) bool { return true })
	return asker{r, t, d.URL}, d
}

// ask returns the output, or the error with the exit status.
func (a asker) ask(args ...string) string {
	out, err := a.TryScalerd(lab.Ordinary, append(args, "--url", a.url)...)
	if err != nil {
		return err.Error()
	}
	return out
}

// explains waits for an answer, since Slurm's reasons and the daemon's report lag.
func (a asker) explains(job any, pattern string) (answer string) {
	a.t.Helper()
	defer func() { a.t.Log(answer) }()
	want := regexp.MustCompile("(?s)" + pattern)
	a.Await(fmt.Sprint("job ", job, " to be explained as ", pattern), func() bool {
		answer = a.ask("explain", fmt.Sprint(job))
		return want.MatchString(answer)
	})
	return answer
}

func TestEveryKindOfJobIsExplained(t *testing.T) {
	t.Parallel()
	for _, version := range lab.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			a, _ := start(t, rig.Options{
				Lab:    lab.Options{Version: version, Groups: []lab.Group{{Name: "cpu", Count: 3}}, QuickStart: true},
				Policy: "[group.cpu]\nprovider = 'slurm'\nmax = 2\n",
			})
			a.AwaitFences("scalerd-cpu-max")
			held := a.Submit("true", "--hold")
			a.explains(held, `held until someone runs scontrol release.*Slurm says: JobHeldUser`)
			a.explains(a.Submit("true", fmt.Sprint("--dependency=afterok:", held)), `waiting for another job`)
			a.explains(a.Submit("true", "--begin=now+1hour"), `waiting for a begin time, \d{4}-`)
			wide := a.Submit("true", "--nodes=3")
			a.explains(wide, `too big`)
			a.Run("scancel", fmt.Sprint(wide))
			a.explains(wide, `waits for no node: it is CANCELLED`)
			a.explains(9999, `exit status 1: .*no job 9999 is in Slurm's queue`)
			a.explains("12x", `exit status 2: .*not a job id`)

			array := a.Submit("sleep 600", "--exclusive", "--array=1-9%3")
			a.explains(fmt.Sprint(array, "_1"), `is running on cpu-\d`)
			a.explains(fmt.Sprint(array, "_3"), `waits for group cpu: .*max is 2`)
			a.explains(array, `max is 2`)
			a.explains(fmt.Sprint(array, "_4"), `array's throttle`)
			a.explains(fmt.Sprint(array, "_10"), `no job`)

			het := a.Run("sbatch", "--parsable", "--hold", "--output=/dev/null", "-n1", ":", "-n1", "--wrap=true")
			a.explains(het+"+1", `Job \d+\+1 gets no new node, because it is held`)
			a.explains(het+"+2", `no job`)
		})
	}
}

func TestARaiseIsFollowedToTheBootWithoutNamingTheJobToTheDaemon(t *testing.T) {
	t.Parallel()
	a, d := start(t, rig.Options{
		Lab:    lab.Options{Groups: []lab.Group{{Name: "cpu", Count: 1, Capacity: 2, Boot: lab.Boot{Never: true}}}},
		Policy: "[group.cpu]\nbase_max = 1\nmax = 2\n",
	})
	target, err := url.Parse(d.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/api/v1/status" || r.ContentLength != 0 {
			t.Errorf("the daemon was asked for %s", r.RequestURI)
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	a.url = proxy.URL

	defer a.PCS.HoldUpdates()()
	first, second, third := a.Submit("true", "--exclusive"), a.Submit("true", "--exclusive"), a.Submit("true", "--exclusive")
	a.explains(first, `has been given cpu-1, and has waited \S+ for the boot`)
	a.explains(second, `being raised from 1 to 2`)
	a.explains(third, `max is 2`)
	var answer policy.Explanation
	if out := a.ask("explain", fmt.Sprint(third), "--json"); json.Unmarshal([]byte(out), &answer) != nil || answer.Cause != "max" || answer.Group != "cpu" {
		t.Errorf("--json: %s", out)
	}
	if status := a.ask("status"); !regexp.MustCompile(`(?s)\ncpu +on +0-2 .*Updates in flight:.*ceiling 1 -> 2.*cpu raise_ceiling`).MatchString(status) {
		t.Errorf("status:\n%s", status)
	}

	d.Kill()
	a.url = d.URL
	a.explains(second, `being raised from 1 to 2.*Note: no scalerd answers at`)
	if status := a.ask("status"); !strings.Contains(status, "exit status 1: scalerd: no scalerd answers at "+d.URL) {
		t.Errorf("status without a daemon: %s", status)
	}
}

func TestAFallbackAndAFenceThatOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	const groups = "[defaults]\nprovider = 'slurm'\nmax = 1\n[group.spot]\n[group.od]\n[pool.batch]\ngroups = ['spot', 'od']\n"
	a, d := start(t, rig.Options{
		Lab:    lab.Options{Groups: []lab.Group{{Name: "spot", Count: 1}, {Name: "od", Count: 1}}, QuickStart: true},
		Policy: groups + "fallback_after = '1h'\n",
	})
	a.AwaitFences("scalerd-od-pool")
	a.SubmitBatch(1).Await(1, "RUNNING")
	job := a.Submit("true", "--exclusive")
	a.explains(job, `Pool batch opens od for it in 59m`)
	d.Kill()
	a.SetPolicy(groups + "fallback_after = '1s'\n")
	a.explains(job, `behind fence scalerd-od-pool, which has no more cause.*no fence opens`)
}

func TestPrivateDataLeavesAUserTheirOwnJobs(t *testing.T) {
	t.Parallel()
	for private, want := range map[string]string{
		"jobs":              `would pass per_hour, 1\..*Note: Slurm hides`,
		"jobs,reservations": `would pass per_hour, 1\..*Note: Slurm hides`,
		"jobs,nodes":        `Slurm hides the nodes.*scalerd status`,
	} {
		t.Run(private, func(t *testing.T) {
			t.Parallel()
			a, d := start(t, rig.Options{
				Lab:    lab.Options{Groups: []lab.Group{{Name: "cpu", Count: 2, Boot: lab.Boot{Never: true}}}, Conf: []string{"PrivateData=" + private}},
				Policy: "[group.cpu]\nmax = 2\nprice = 1\n[budget]\nper_hour = 1\n",
			})
			a.AwaitFences("scalerd-cpu-budget")
			theirs := a.Run("sbatch", "--parsable", "--exclusive", "--output=/dev/null", "--wrap=true")
			mine := a.Submit("true", "--exclusive")
			d.AwaitGroup("cpu", "to be held", func(g policy.GroupPlan) bool { return g.LimitedBy == policy.LimitBudget })
			a.explains(theirs, `no job .* hidden`)
			a.explains(mine, want)
			if err := os.Chmod(a.StateDir, 0o700); err != nil {
				t.Fatal(err)
			}
			a.explains(mine, want)
		})
	}
}

func TestSlurmsTextStaysText(t *testing.T) {
	t.Parallel()
	a, _ := start(t, rig.Options{Lab: lab.Options{Groups: []lab.Group{{Name: "cpu", Count: 1}}}, Policy: "[group.cpu]\nmax = 1\n"})
	job := a.Submit("true", "--hold", "--job-name=\x1b[2J", "--comment=\x1b[2J")
	// No user can set a job's reason, but a site's plugin can.
	a.Intercept("squeue", `"$real" "$@" | sed 's/JobHeldUser/held\x1b[2J\x07\xc2\x9b/'; exit`)
	answer := a.explains(job, `Slurm says: held.\[2J`) + a.ask("explain", "--json", fmt.Sprint(job)) + a.ask("explain", "\x1b[2J")
	if strings.ContainsFunc(answer, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("control characters in %q", answer)
	}
}

func TestTheManualsWayToLiftFencesByHand(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(manual)[1]
	for _, version := range lab.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			const group = "a-group-whose-name-is-longer-than-a-column"
			a := rig.New(t, rig.Options{
				Lab:    lab.Options{Version: version, Groups: []lab.Group{{Name: group, Count: 2}, {Name: "cpu", Count: 2}}},
				Policy: "[defaults]\nmax = 1\n[group." + group + "]\nprovider = 'slurm'\n[group.cpu]\n",
			})
			defer a.PCS.HoldUpdates()()
			a.Run("scontrol", "create", "reservation", "reservationname=course", "users=root", "nodes="+group+"-1", "starttime=now+1day", "duration=60")
			d := a.Start()
			a.Await("the fences", func() bool { return slices.Contains(a.Fences(), "scalerd-cpu-shrink") && len(a.Fences()) > 1 })
			d.Kill()
			a.Run("/bin/sh", "-ec", string(script))
			a.AwaitFences("scalerd-cpu-shrink")
			a.Run("scontrol", "delete", "reservation", "scalerd-cpu-shrink")
			if left := a.Run("sinfo", "-T", "--noheader"); len(a.Fences()) > 0 || !strings.HasPrefix(left, "course") {
				t.Errorf("left: %s", left)
			}
		})
	}
}
