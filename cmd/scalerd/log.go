package main

import (
	"io"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"scalerd/internal/redact"
)

// newLogger writes one line for each event. The journal keeps the time itself,
// and takes the level from a prefix, so that `journalctl -p warning` works.
func newLogger(w io.Writer) *zap.Logger {
	format := zapcore.EncoderConfig{
		TimeKey:          "time",
		LevelKey:         "level",
		MessageKey:       "message",
		EncodeTime:       zapcore.ISO8601TimeEncoder,
		EncodeLevel:      zapcore.CapitalLevelEncoder,
		EncodeDuration:   zapcore.StringDurationEncoder,
		ConsoleSeparator: " ",
	}
	if toJournal, _ := journal.StderrIsJournalStream(); toJournal {
		format.TimeKey = zapcore.OmitKey
		format.EncodeLevel = encodeJournalLevel
	}
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.Lock(zapcore.AddSync(safeLines{w})), zap.InfoLevel))
}

// safeLines takes one event in each Write, and keeps it to one line with no secret.
type safeLines struct{ w io.Writer }

func (s safeLines) Write(event []byte) (int, error) {
	_, err := io.WriteString(s.w, safeLine(strings.TrimSuffix(string(event), "\n"))+"\n")
	return len(event), err
}

func safeLine(text string) string { return redact.Printable(redact.Secrets(text)) }

func encodeJournalLevel(level zapcore.Level, line zapcore.PrimitiveArrayEncoder) {
	priority := "<6>"
	switch {
	case level >= zap.ErrorLevel:
		priority = "<3>"
	case level == zap.WarnLevel:
		priority = "<4>"
	}
	line.AppendString(priority + level.CapitalString())
}
