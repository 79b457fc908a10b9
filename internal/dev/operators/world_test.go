//go:build unix

package operators

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// table is the feed's one table, in the config and in the source.
const table = "items"

// world is one feed with all that surrounds it, and what the walk knows of them.
type world struct {
	shell
	config
	chronicle

	db       database
	shop     shop
	topic    *topic
	folder   *folder
	targets  []*target
	sinks    []*sink // of all these, also those that are out of the config
	registry string

	dice       *rand.Rand // of the present move
	unattended bool       // nobody acts on tonight's failures
	killRepair bool       // the next repair is killed once
	depth      int        // of remedies within remedies
	obstacles  []*obstacle
	edits      []edit // since all was last well
	state      stateFolder

	closers []func()
}

// database is the walk's own connection, as a superuser.
type database struct {
	url  string
	conn *pgx.Conn
}

func connect(url string) database { return database{url, must(pgx.Connect(context.Background(), url))} }

func (d database) close() { _ = d.conn.Close(context.Background()) }

func (d database) exec(format string, args ...any) (rows int64) {
	sql := fmt.Sprintf(format, args...)
	tag, err := d.conn.Exec(context.Background(), sql)
	if err != nil {
		fail(ownFault, "%v, in: %s", err, sql)
	}
	return tag.RowsAffected()
}

func (d database) texts(format string, args ...any) []string {
	sql := fmt.Sprintf(format, args...)
	rows, _ := d.conn.Query(context.Background(), sql, pgx.QueryExecModeSimpleProtocol) // CollectRows has the error
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		fail(ownFault, "%v, in: %s", err, sql)
	}
	return texts
}

func (d database) has(relation string) bool {
	return len(d.texts(`SELECT 'yes' WHERE to_regclass('%s') IS NOT NULL`, relation)) > 0
}

func newWorld(bin string, counts *tally) *world {
	return &world{shell: shell{bin: bin, counts: counts, took: map[string]time.Duration{}}}
}

// open makes the feed. Odd seeds have a config that needs -c, and every third one another for "load".
func (w *world) open(t *testing.T, seed int) {
	w.dice, w.dir = rand.New(rand.NewPCG(uint64(seed), 2)), t.TempDir()
	w.config = newConfig(w.dir, testenv.Name(t), seed%2 == 1, seed%3 == 0)
	w.registry = testenv.Registry(t)
	w.state = stateFolder{root: filepath.Join(w.home, ".producer"), feed: w.feed}
	w.openDatabase()
	w.shop = newShop(w.db, w.dice)

	w.topic = newTopic(testenv.Kafka(t), w.feed+"."+table, w.registry, &w.chronicle)
	w.closers = append(w.closers, w.topic.close)
	w.folder = newFolder(filepath.Join(w.home, "out"), &w.chronicle)
	w.sinks = []*sink{w.topic.sink, w.folder.sink}
	for _, connection := range []string{"direct", "loaded"} {
		for _, mode := range []string{"changelog", "mirror", "history"} {
			target := newTarget(w.db, connection, w.feed+"_"+connection, mode, &w.chronicle)
			w.targets, w.sinks = append(w.targets, target), append(w.sinks, target.sink)
		}
	}
}

// openDatabase gives each connection a user, and a schema of its name.
func (w *world) openDatabase() {
	server := connect(os.Getenv("FULLDELTA_TEST_POSTGRES_URL"))
	w.closers = append(w.closers, server.close)
	address := must(url.Parse(server.url))
	address.Path = "/" + w.feed
	for _, connection := range connections {
		user := w.feed + "_" + connection
		server.exec(`SET password_encryption = 'scram-sha-256'; CREATE ROLE %s LOGIN PASSWORD '%s'; ALTER ROLE %[1]s SET search_path = %[3]s`,
			user, cheapVerifier(w.feed), connection)
		w.closers = append(w.closers, func() { server.exec(`DROP ROLE %s`, user) })
		as := *address
		as.User = url.UserPassword(user, w.feed)
		w.urls[connection] = as.String()
	}
	server.exec(`CREATE DATABASE %s TEMPLATE template0`, w.feed)
	w.closers = append(w.closers, func() { server.exec(`DROP DATABASE %s WITH (FORCE)`, w.feed) })
	w.db = connect(address.String())
	w.closers = append(w.closers, w.db.close)
	w.db.exec(`CREATE SCHEMA copies`)
	for _, connection := range connections {
		w.db.exec(`CREATE SCHEMA %s AUTHORIZATION %s_%[1]s`, connection, w.feed)
	}
}

func (w *world) close() {
	for _, o := range w.obstacles {
		w.closers = append(w.closers, o.lift)
	}
	for _, closer := range slices.Backward(w.closers) {
		_ = catch(closer) // the others must still run
	}
	_ = os.RemoveAll(w.dir)
}

// active returns the sinks that are in the config.
func (w *world) active() []*sink {
	return slices.DeleteFunc(slices.Clone(w.sinks), func(s *sink) bool { return s.out || s.loaded() && w.topic.out })
}

// loads reports whether "load" has anything to do.
func (w *world) loads() bool { return slices.ContainsFunc(w.active(), (*sink).loaded) }

// calm reports whether all was well after the last night, and nothing but rows has changed since.
func (w *world) calm() bool {
	return len(w.edits) == 0 && !slices.ContainsFunc(w.sinks, func(s *sink) bool { return s.out || !s.healthy() })
}

// anyTarget picks among the targets that are free of obstacles and fit. It returns nil if there is none.
func (w *world) anyTarget(fits func(*target) bool) *target {
	first := w.dice.IntN(len(w.targets))
	for _, t := range slices.Concat(w.targets[first:], w.targets[:first]) {
		if !t.blocked && fits(t) {
			return t
		}
	}
	return nil
}
