package console

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
)

// JSONLog writes an object a line, with durations in seconds.
func JSONLog(to io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(printableWriter{to}, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Value.Kind() == slog.KindDuration {
			return slog.Float64(a.Key, a.Value.Duration().Seconds())
		}
		return a
	}}))
}

// TextLog writes lines such as
//
//	2026-03-01 22:00:04 WARN  orders: trying again (in=1.6s): connection refused
//
// The attributes "table" and "cause" have places of their own. Each line is one call of Write.
func TextLog(to io.Writer) *slog.Logger { return slog.New(textHandler{to: to}) }

type textHandler struct {
	to    io.Writer
	group string
	attrs []slog.Attr
}

func (textHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h textHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h textHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(attrs...)
}

func (h textHandler) with(attrs ...slog.Attr) textHandler {
	h.attrs = slices.Clip(h.attrs)
	for _, a := range attrs {
		h.attrs = append(h.attrs, slog.Attr{Key: h.group + a.Key, Value: a.Value.Resolve()})
	}
	return h
}

func (h textHandler) Handle(_ context.Context, r slog.Record) error {
	var table, cause string
	var details []string
	for _, a := range h.with(slices.Collect(r.Attrs)...).attrs {
		switch value := a.Value.String(); {
		case a.Key == "table":
			table = value + ": "
		case a.Key == "cause":
			cause = ": " + value
		case value == "" || strings.ContainsAny(value, ` "()`):
			details = append(details, a.Key+"="+strconv.Quote(value))
		default:
			details = append(details, a.Key+"="+value)
		}
	}
	line := r.Time.Format(time.DateTime) + " " + (r.Level.String() + " ")[:5] + " " + table + r.Message
	if len(details) > 0 {
		line += " (" + strings.Join(details, " ") + ")"
	}
	_, err := io.WriteString(h.to, OneLine(line+cause)+"\n")
	return err
}

// Logged turns each line that is written to it into a log record.
type Logged struct{ Log *slog.Logger }

func (l Logged) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		if line := strings.TrimSpace(line); line != "" {
			l.Log.Info(line)
		}
	}
	return len(text), nil
}
