package sqldb

import "context"

// Ping logs in.
func (db *Postgres) Ping(ctx context.Context) error {
	conn, err := db.Acquire(ctx)
	if err == nil {
		conn.Release()
	}
	return err
}

// Ping logs in.
func (db *HANA) Ping(ctx context.Context) error {
	conn, err := db.Acquire(ctx)
	if err == nil {
		conn.Release()
	}
	return err
}
