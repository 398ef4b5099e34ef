//go:build e2e

package launched_test

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/gofrs/flock"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg"
)

// installMoto returns moto's server, which it installs from conda-forge beside the lab's Slurm.
func installMoto(t *testing.T) string {
	cache := cmp.Or(os.Getenv("SCALERD_LAB_CACHE"), "/var/cache/scalerd-lab")
	prefix := filepath.Join(cache, "moto")
	lock := flock.New(prefix + ".turn") // micromamba takes PREFIX.lock itself
	must(t, os.MkdirAll(cache, 0o755))
	must(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(prefix + "/complete"); err != nil {
		must(t, os.RemoveAll(prefix))
		install := exec.Command("micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "moto=5", "flask", "flask-cors")
		if out, err := install.CombinedOutput(); err != nil {
			t.Fatalf("install moto with micromamba, which must be on PATH: %v\n%s", err, out)
		}
		must(t, os.WriteFile(prefix+"/complete", nil, 0o644))
	}
	return prefix + "/bin/moto_server"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startMoto(t *testing.T) aws.Config {
	program := installMoto(t)
	free, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	free.Close()
	server := exec.Command(program, "-H", "127.0.0.1", "-p", strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
	server.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, server.Start())
	t.Cleanup(func() {
		must(t, server.Process.Kill())
		_ = server.Wait() // it was killed
	})
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if conn, err := net.Dial("tcp4", free.Addr().String()); err == nil {
			conn.Close()
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("moto doesn't listen: %v", err)
		}
	}
	return aws.Config{Region: "us-east-1", BaseEndpoint: new("http://" + free.Addr().String()), Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", "")}
}

// moto is no work of this project's, so it checks the provider's reading of the wire.
func TestASGAgainstMoto(t *testing.T) {
	t.Parallel()
	ctx, settings := t.Context(), startMoto(t)
	scaling, machines := autoscaling.NewFromConfig(settings), ec2.NewFromConfig(settings)
	images, err := machines.DescribeImages(ctx, &ec2.DescribeImagesInput{})
	must(t, err)
	_, err = machines.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("node"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: images.Images[0].ImageId, InstanceType: "c5.xlarge"},
	})
	must(t, err)
	template := &types.LaunchTemplateSpecification{LaunchTemplateName: new("node"), Version: new("1")}
	create := autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: new(group), LaunchTemplate: template, AvailabilityZones: []string{"us-east-1a", "us-east-1b"},
		MinSize: aws.Int32(0), MaxSize: aws.Int32(2), DesiredCapacity: aws.Int32(1),
	}
	_, err = scaling.CreateAutoScalingGroup(ctx, &create)
	must(t, err)
	create.AutoScalingGroupName, create.LaunchTemplate = new("heavy"), nil
	create.MixedInstancesPolicy = &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{
		LaunchTemplateSpecification: template, Overrides: []types.LaunchTemplateOverrides{{InstanceType: new("c5.2xlarge"), WeightedCapacity: new("2")}},
	}}
	_, err = scaling.CreateAutoScalingGroup(ctx, &create)
	must(t, err)
	_, err = scaling.PutScalingPolicy(ctx, &autoscaling.PutScalingPolicyInput{
		AutoScalingGroupName: new(group), PolicyName: new("rival"), AdjustmentType: new("ChangeInCapacity"), ScalingAdjustment: aws.Int32(1),
	})
	must(t, err)

	p := asg.FromSettings(settings)
	read := func() fleet.Group {
		t.Helper()
		all, err := p.Read(ctx, []string{group, "heavy", "missing"})
		must(t, cmp.Or(err, all.Groups[group].Err))
		if heavy, missing := all.Groups["heavy"].Err, all.Groups["missing"].Err; fleet.FaultOf(heavy) != fleet.Unsupported || fleet.FaultOf(missing) != fleet.NotFound {
			t.Errorf("heavy: %v; missing: %v", heavy, missing)
		}
		return all.Groups[group]
	}
	g := read()
	if g.Exposed == "" || g.Size != 1 || len(g.Warnings) != 1 || !strings.Contains(g.Warnings[0], `"rival"`) {
		t.Fatalf("at first: %+v", g)
	}

	must(t, p.Update(ctx, fleet.Update{Group: group, From: g.Limits, To: g.Limits, Protect: true}))
	wider := fleet.Limits{Floor: 1, Ceiling: 4}
	must(t, p.Update(ctx, fleet.Update{Group: group, From: g.Limits, To: wider, Resize: &fleet.Resize{From: 1, To: 3}}))
	nameless := func(i fleet.Instance) bool { return i.Address == "" || i.Names[0] == "" || i.Launched.IsZero() }
	if g = read(); g.Exposed != "" || g.Limits != wider || g.Size != 3 || g.Live() != 3 || slices.ContainsFunc(g.Instances, nameless) {
		t.Fatalf("after growing: %+v", g)
	}

	chosen := g.Instances[1].ID
	must(t, p.Terminate(ctx, group, chosen))
	must(t, p.Terminate(ctx, group, chosen))
	left := read()
	if left.Size != 2 || len(left.Instances) != 2 || left.Instances[0].ID != g.Instances[0].ID || left.Instances[1].ID != g.Instances[2].ID {
		t.Fatalf("after ending %s: %+v", chosen, left)
	}
	if advice := p.Advise(ctx, []string{group})[group]; advice.VCPUs != 4 {
		t.Errorf("advice: %+v", advice)
	}
}
