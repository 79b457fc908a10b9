package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres is a running PostgreSQL server that does not sync its files.
type Postgres struct {
	URL string // of the superuser

	dir    string
	server *process
}

// StartPostgres returns once the server takes connections. ctx bounds only the start.
func StartPostgres(ctx context.Context) (*Postgres, error) {
	initdb, err := initdbProgram.path(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "fulldelta-postgres-")
	if err != nil {
		return nil, err
	}
	p := &Postgres{dir: dir}
	if err := p.start(ctx, filepath.Dir(initdb)); err != nil {
		return nil, errors.Join(fmt.Errorf("starting PostgreSQL: %w", err), p.Stop())
	}
	return p, nil
}

func (p *Postgres) start(ctx context.Context, bin string) error {
	attributes := detached(syscall.SIGQUIT)
	if err := leaveRoot(attributes, p.dir); err != nil {
		return err
	}
	// Without a password, any local user could run programs as the server's.
	password := rand.Text()
	if err := os.WriteFile(filepath.Join(p.dir, "password"), []byte(password), 0o644); err != nil {
		return err
	}
	initdb := exec.CommandContext(ctx, filepath.Join(bin, "initdb"), "--pgdata=data", "--username=postgres",
		"--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	initdb.Dir, initdb.SysProcAttr = p.dir, attributes
	initdb.Cancel = func() error { return initdb.Process.Signal(syscall.SIGTERM) }
	if err := runQuietly(initdb); err != nil {
		return err
	}
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	server := exec.Command(filepath.Join(bin, "postgres"), "-D", "data", "-p", strconv.Itoa(ports[0]),
		"--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--max_connections=300",
		"--fsync=off", "--synchronous_commit=off", "--full_page_writes=off", "--timezone=UTC")
	server.Dir, server.SysProcAttr = p.dir, attributes
	if p.server, err = launch(server, filepath.Join(p.dir, "log")); err != nil {
		return err
	}
	p.URL = "postgres://postgres:" + password + "@" + loopback(ports[0]) + "/postgres?sslmode=disable"
	return p.server.await(ctx, func(ctx context.Context) error {
		conn, err := pgconn.Connect(ctx, p.URL)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// Stop ends the server and removes its files.
func (p *Postgres) Stop() error {
	p.server.stop(syscall.SIGQUIT) // immediate shutdown: no checkpoint, but backends and shared memory go
	return os.RemoveAll(p.dir)
}
