package metrics

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const lockWait = 10 * time.Second

// update rewrites the file in one step, with no other process between its read and its write.
func update(path string, change func(figures)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(path+".lock", flock.SetPermissions(0o644))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	f, err := read(path)
	if err != nil {
		return err
	}
	change(f)
	return prometheus.WriteToTextfile(path, f.gatherer())
}

// read refuses a file that holds anything else, since a rewrite would lose it.
func read(path string) (figures, error) {
	const remedy = `delete it, or set "metrics.file" to a file of Fulldelta's own`
	f := figures{}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New(`it is not a regular file; set "metrics.file" to a name that ends in .prom`)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(file)
	if bad, ok := errors.AsType[expfmt.ParseError](err); ok {
		return nil, fmt.Errorf("its line %d is not a metric; %s", bad.Line, remedy)
	} else if err != nil {
		return nil, err
	}
	for name, family := range families {
		gauge, known := gauges[name]
		if !strings.HasPrefix(name, prefix) {
			return nil, fmt.Errorf("it holds another program's metrics; %s", remedy)
		} else if !known {
			continue // another version's
		}
		for _, m := range family.GetMetric() {
			labels := map[string]string{}
			for _, l := range m.GetLabel() {
				labels[l.GetName()] = l.GetValue()
			}
			f.of(feed{labels["name"], labels["table"], labels["command"]})[series{name, labels[gauge.label]}] = m.GetGauge().GetValue()
		}
	}
	return f, nil
}
