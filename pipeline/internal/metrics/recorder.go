package metrics

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// writeEvery spares the file a rewrite for each table.
const writeEvery = 5 * time.Second

// Recorder takes one command's reports. Whatever goes wrong in it is a warning.
type Recorder struct {
	name, command, file string
	log                 *slog.Logger

	mu        sync.Mutex
	own       figures
	unwritten []Report

	server  *http.Server
	closing chan struct{}
	writer  sync.WaitGroup
	failing bool // and that has been said
}

// NewRecorder returns a recorder that keeps a file up to date until Close, unless file is empty.
func NewRecorder(name, command, file string, log *slog.Logger) *Recorder {
	r := &Recorder{name: name, command: command, file: file, log: log, own: figures{}, closing: make(chan struct{})}
	r.writer.Go(func() {
		for open := true; open; r.write() {
			select {
			case <-time.After(writeEvery):
			case <-r.closing:
				open = false
			}
		}
	})
	return r
}

// Record does not wait for the file.
func (r *Recorder) Record(report Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.own.apply(feed{r.name, report.Table, r.command}, report)
	if r.file != "" {
		r.unwritten = append(r.unwritten, report)
	}
}

func (r *Recorder) write() {
	r.mu.Lock()
	reports := r.unwritten
	r.unwritten = nil
	r.mu.Unlock()
	if len(reports) == 0 {
		return
	}
	err := update(r.file, func(f figures) {
		for _, report := range reports {
			f.apply(feed{r.name, report.Table, r.command}, report)
		}
	})
	if err != nil && !r.failing {
		r.log.Warn("the metrics were not written", "file", r.file, "cause", err.Error())
	}
	r.failing = err != nil
}

// Serve answers at /metrics with this recorder's figures, until Close.
func (r *Recorder) Serve(address string) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		r.log.Warn(`the metrics are not served; set "metrics.listen" to a free host:port`, "cause", err.Error())
		return
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.own.gatherer().Gather()
	}), promhttp.HandlerOpts{}))
	r.server = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(r.log.Handler(), slog.LevelWarn)}
	r.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	go func() { _ = r.server.Serve(listener) }()
}

// Close writes what is left.
func (r *Recorder) Close() {
	if r.server != nil {
		_ = r.server.Close()
	}
	close(r.closing)
	r.writer.Wait()
}
