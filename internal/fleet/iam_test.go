package fleet_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

type statement struct {
	Effect           string
	Action, Resource []string
	Condition        map[string]map[string]string
}

// privileges is an AWS policy or a Google role.
type privileges struct {
	Statement           []statement
	IncludedPermissions []string
}

func privilegesOf(t *testing.T, provider string) (p privileges) {
	text, err := os.ReadFile("../../configs/iam/" + provider + ".json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &p); err != nil {
		t.Fatal(err)
	}
	return p
}

// sdkCalls finds every operation of the AWS SDK in the packages' source, on any
// path: none can be called without building its input.
func sdkCalls(t *testing.T, folders ...string) []string {
	calls := map[string]bool{}
	for _, folder := range folders {
		paths, _ := filepath.Glob(folder + "/*.go")
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			services := map[string]string{}
			for _, spec := range file.Imports {
				if service, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/aws/aws-sdk-go-v2/service/"); ok {
					services[cmp.Or(spec.Name, ast.NewIdent(service)).Name] = service
				}
			}
			for node := range ast.Preorder(file) {
				if name, ok := node.(*ast.SelectorExpr); ok {
					operation, isInput := strings.CutSuffix(name.Sel.Name, "Input")
					if pkg, ok := name.X.(*ast.Ident); ok && isInput && services[pkg.Name] != "" {
						calls[services[pkg.Name]+":"+operation] = true
					}
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(calls))
}

func TestIAMPolicyAllowsExactlyTheCallsThatTheCodeMakes(t *testing.T) {
	for provider, code := range map[string]struct{ folders, unused []string }{
		"pcs":   {folders: []string{"pcs"}},
		"asg":   {folders: []string{"asg"}},
		"eks":   {folders: []string{"eks", "asg"}},
		"batch": {folders: []string{"batch"}, unused: []string{"ec2:DescribeInstances"}},
	} {
		allowed := code.unused
		for _, s := range privilegesOf(t, provider).Statement {
			if s.Effect == "Allow" && s.Condition == nil {
				allowed = append(allowed, s.Action...)
			}
			if slices.Contains(s.Resource, "*") && s.Condition == nil && slices.ContainsFunc(s.Action, writes) {
				t.Errorf("%s: %v may write to every resource", provider, s.Action)
			}
		}
		slices.Sort(allowed)
		if diff := gocmp.Diff(sdkCalls(t, append(code.folders, "ec2advice", "awsapi")...), allowed); diff != "" {
			t.Errorf("%s: the IAM policy differs from the code (-called +allowed):\n%s", provider, diff)
		}
	}
}

func writes(action string) bool {
	return !strings.Contains(action, ":Describe") && !strings.Contains(action, ":List") && !strings.Contains(action, ":Get")
}

func TestGoogleRoleAllowsExactlyTheCallsThatAreMade(t *testing.T) {
	for provider, modes := range map[string][]string{"gce": {"gce-on", "gce-off"}, "gke-aws": {"gke-aws"}} {
		var used []string
		for _, name := range modes {
			c := begin(t, name)
			limitsGoUpAndDown(c)
			used = append(used, c.actions()...)
		}
		slices.Sort(used)
		if diff := gocmp.Diff(slices.Compact(used), privilegesOf(t, provider).IncludedPermissions); diff != "" {
			t.Errorf("%s: the role differs from the calls (-called +allowed):\n%s", provider, diff)
		}
	}
}

func TestIAMPolicyAllowsBesidesOnlyWhatPCSAsksOfAnUpdate(t *testing.T) {
	// From "Minimum permissions for AWS PCS" in the user guide.
	want := []string{
		"ec2:CreateFleet", "ec2:CreateTags", "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes",
		"ec2:DescribeKeyPairs", "ec2:DescribeLaunchTemplateVersions", "ec2:DescribeLaunchTemplates",
		"ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeVpcs", "ec2:RunInstances",
		"iam:GetInstanceProfile", "iam:PassRole",
	}
	var conditional []string
	for _, s := range privilegesOf(t, "pcs").Statement {
		if s.Condition != nil {
			conditional = append(conditional, s.Action...)
		}
		for _, scoped := range []string{"pcs:UpdateComputeNodeGroup", "iam:PassRole"} {
			if slices.Contains(s.Action, scoped) && slices.Contains(s.Resource, "*") {
				t.Errorf("%s is allowed on every resource", scoped)
			}
		}
	}
	slices.Sort(conditional)
	if diff := gocmp.Diff(want, conditional); diff != "" {
		t.Errorf("(-documented +allowed):\n%s", diff)
	}
}
