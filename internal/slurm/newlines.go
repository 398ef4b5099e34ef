package slurm

import (
	"errors"
	"strings"
)

// scontrol prints a node's Comment, Extra, features, InstanceId and more raw,
// newlines and all, and no mark can be put in a record. But it lists nodes in
// two layouts that differ only in its own line ends, so a newline that both have
// is part of someone's text.
var (
	nodesCall    = scontrol("--all", "--future", "--details", "show", "nodes")
	oneLinerCall = scontrol("--all", "--future", "--details", "--oneliner", "show", "node")
)

const (
	nodeStart = "NodeName="
	noNodes   = "No nodes in the system"
	// masked stands for a newline in a text. Slurm's strings can't hold it.
	masked = "\x00"
)

var errNodesChanged = errors.New("the nodes changed during the read, or the output was cut short")

func unmask(text string) string { return strings.ReplaceAll(text, masked, "\n") }

// maskNewlines returns the listing with only Slurm's own newlines left.
func maskNewlines(listing, oneLiner string) (string, error) {
	if strings.HasPrefix(listing, noNodes) && strings.HasPrefix(oneLiner, noNodes) {
		return "", nil
	}
	if !strings.HasPrefix(listing, nodeStart) || !strings.HasPrefix(oneLiner, nodeStart) || !strings.HasSuffix(oneLiner, "\n") {
		return "", errCut
	}
	const next = "\n" + nodeStart
	if strings.Count(oneLiner, "\n") == strings.Count(oneLiner, next)+1 && strings.Count(listing, next) == strings.Count(listing, "\n"+next) {
		return listing, nil // no text has a newline, so the two need not agree on anything
	}
	var out strings.Builder
	out.Grow(len(listing))
	for listing != "" || oneLiner != "" {
		var long, short string
		long, listing = cutPiece(listing)
		short, oneLiner = cutPiece(oneLiner)
		if valueOf(long, nodeStart) != valueOf(short, nodeStart) || long == "" || short == "" {
			return "", errNodesChanged
		}
		if strings.Count(short, "\n") == 1 && strings.HasSuffix(long, "\n\n") {
			out.WriteString(long)
		} else if !maskPiece(&out, long, short) {
			return "", errNodesChanged
		}
	}
	return out.String(), nil
}

// cutPiece cuts before the next line that looks like the start of a record.
func cutPiece(text string) (piece, rest string) {
	if i := strings.Index(text, "\n"+nodeStart); i >= 0 {
		return text[:i+1], text[i+1:]
	}
	return text, ""
}

// maskPiece pairs the gaps between words, since figures such as the load differ
// between two listings. In a gap, a text's newlines come before Slurm's.
func maskPiece(out *strings.Builder, long, short string) (agree bool) {
	for long != "" && short != "" {
		var word, gap, shortGap string
		word, gap, long = cutWord(long)
		_, shortGap, short = cutWord(short)
		own := strings.Count(shortGap, "\n")
		if long == "" && strings.Count(gap, "\n") > own {
			own-- // the one-liner's end of a record
		}
		out.WriteString(word)
		out.WriteString(strings.Replace(gap, "\n", masked, max(0, own)))
	}
	return long == short
}

func cutWord(text string) (word, gap, rest string) {
	end := strings.IndexAny(text, " \n")
	if end < 0 {
		return text, "", ""
	}
	rest = strings.TrimLeft(text[end:], " \n")
	return text[:end], text[end : len(text)-len(rest)], rest
}
