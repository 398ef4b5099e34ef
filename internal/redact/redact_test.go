package redact

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestSecretsAreHiddenHoweverTheyAreQuoted(t *testing.T) {
	const secret = "IQoJb3JpZ2lu/X2VjEP+w=="
	t.Setenv("SLURM_JWT", "only-in-the-environment")
	for _, c := range [][2]string{
		{"host:pcs\nx-amz-security-token:" + secret + "\nx-amz-target:Get", "host:pcs\nx-amz-security-token:[hidden]\nx-amz-target:Get"},
		{"map[X-Amz-Security-Token:[" + secret + "]]", "map[X-Amz-Security-Token:[[hidden]]]"},
		{`{\"SecretAccessKey\": \"` + secret + `\"}`, `{\"SecretAccessKey\": \"[hidden]\"}`},
		{"SignedHeaders=host, Signature=5d672d79c15b1316", "SignedHeaders=host, Signature=[hidden]"},
		{"Authorization: Bearer ya29.a0AfH6-SM", "Authorization: Bearer [hidden]"},
		{"client_secret=d-FL95Q19q7&refresh_token=1%2F%2F0abcdef", "client_secret=[hidden]&refresh_token=[hidden]"},
		{`parse "https://ops:pa/ss@word@proxy:8443/x"`, `parse "https://ops:[hidden]proxy:8443/x"`},
		{"bad token eyJhbGciOiJIUzI1NiJ9.eyJzdW4iOiJyb290In0.c2ln here", "bad token [hidden] here"},
		{"cannot unmarshal `$2y$10$X0h1gDsPszWURQaxFh.zou`", "cannot unmarshal `[hidden]`"},
		{"invalid: only-in-the-environment", "invalid: [hidden]"},
	} {
		if got := Secrets(c[0]); got != c[1] {
			t.Errorf("%q became %q, want %q", c[0], got, c[1])
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"ExpiredTokenException: The security token included in the request is expired",
		"InvalidSignatureException: Signature expired: 20270102T145135Z is now earlier",
		`Post "http://127.0.0.1:9/": connection refused; instance i-012345678901 costs 0.123456789012`,
		"the node is down [root@1798898664]",
	} {
		if got := Public(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPublicJSONHidesIdentitiesAndKeepsNumbers(t *testing.T) {
	const document = `{"next_ns":120000000000,"error":"User: arn:aws:sts::123456789012:assumed-role/ops/alice is not in \"210987654321\", nor bob@example.com."}`
	const want = `{"next_ns":120000000000,"error":"User: [hidden] is not in \"[hidden]\", nor [hidden]."}`
	if got := string(PublicJSON([]byte(document))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnErrorKeepsItsCause(t *testing.T) {
	err := Error(fmt.Errorf("password=hunter2hunter2: %w", fs.ErrPermission))
	if !errors.Is(err, fs.ErrPermission) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
