package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/warehouse"
)

// passing lists the SQLSTATE codes and classes that another try may not meet.
var passing = []string{
	"08",             // connection
	"25P03", "25P04", // transaction timeouts
	"40001", "40P01", // serialization or a standby's conflict, deadlock
	"53200", "53300", // out of memory, too many connections
	"55P03",                            // lock timeout
	"57014",                            // statement cancelled
	"57P01", "57P02", "57P03", "57P05", // shutdown, crash, starting up, idle timeout
	"72000", // the view is too old
}

// remedies has the codes and classes that the user has to correct.
var remedies = map[string]string{
	"0A":    "correct the SQL",
	"25006": "only reading is allowed here",
	"28":    "check the user and password in the connection's URL, and the server's pg_hba.conf",
	"3D000": "check the database in the connection's URL",
	"3F000": "check the schema's name, whose case matters",
	"42":    "correct the SQL",
	"42501": "grant that right to the connection's user",
	"42703": "check the column's name; in SQL, one with capitals needs double quotes",
	"42P01": "check the table's name and schema; in SQL, a name with capitals needs double quotes",
}

// rejections lists the codes and classes that a row is at fault for, whatever the other rows are.
var rejections = []string{
	"22",                      // a value
	"23000", "23502", "23514", // NOT NULL, CHECK, a partition's bounds
	"54000", // a size
	"P0",    // a trigger's RAISE
}

// Classify marks an error from pgx as fault.ErrTransient or, with a remedy, as
// fault.ErrConfig, and wraps one about a row in a warehouse.Rejection. It returns
// any other error as it is: nil, a context's, and one that is already marked.
func Classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, fault.ErrConfig) || errors.Is(err, fault.ErrTransient) {
		return err
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverError(server, err)
	}
	if connect, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return connectError(connect)
	}
	if broken(err) && !errors.Is(err, context.DeadlineExceeded) {
		// Not wrapped, so that no caller can take an io.EOF for the end of the rows.
		return fault.Transient("the connection to PostgreSQL was lost: %s", err.Error())
	}
	return err
}

func serverError(server *pgconn.PgError, err error) error {
	code, class := server.Code, server.Code[:min(2, len(server.Code))]
	if remedy := poolerRemedy(server); remedy != "" {
		return fault.Config("PostgreSQL's pooler: %w; %s", server, remedy)
	}
	if slices.Contains(passing, code) || slices.Contains(passing, class) {
		return fault.Transient("PostgreSQL: %w", server)
	}
	remedy := cmp.Or(remedies[code], remedies[class])
	if remedy == "" && server.Position > 0 { // it points into the statement, as at a malformed literal
		remedy = remedies["42"]
	}
	_, wrapped := errors.AsType[*warehouse.Rejection](err)
	switch {
	case remedy == "" && !wrapped && (slices.Contains(rejections, code) || slices.Contains(rejections, class)):
		return &warehouse.Rejection{Err: quotingRows(err), Cause: server.Message, Constraint: server.ConstraintName}
	case remedy == "":
		return quotingRows(err)
	case server.Routine == "check_enable_rls":
		remedy = "hidden rows would look like deletes, so connect as a user with BYPASSRLS, or read a view that such a user owns"
	case class == "42" && code != "42501" && server.Severity == "FATAL": // at the login, before any SQL
		remedy = "correct the parameters in the connection's URL"
	case server.Hint != "":
		remedy += " (" + server.Hint + ")"
	}
	return fault.Config("PostgreSQL: %w; %s", server, remedy)
}

// quotingRows notes that the server's words in err may hold a row's value, as those of a failed cast do.
func quotingRows(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || errors.Is(err, fault.ErrTransient) {
		return err
	}
	if server.Hint != "" {
		err = fault.Quoting(err, " ("+server.Hint+")", "")
	}
	return fault.Quoting(err, server.Error(), "SQLSTATE "+server.Code+dbkit.WordsNotShown)
}

// connectError keeps only the text of err, which holds the password in a field
// and reports our own connect timeout as a context's.
func connectError(err *pgconn.ConnectError) error {
	attempts := slices.Compact(strings.Split(err.Unwrap().Error(), "\n"))
	cause := strings.Join(attempts, "; ")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fault.Config("cannot connect to PostgreSQL: %s; check sslmode and sslrootcert in the connection's URL", cause)
	case broken(err):
		return fault.Transient("cannot connect to PostgreSQL: %s; check that it is running, and the host and port in the connection's URL", cause)
	case errors.Is(err, pgconn.ErrReadOnlyConnection), errors.Is(err, pgconn.ErrStandbyConnection):
		return fault.Config("%w; add the primary, or turn default_transaction_read_only off", errNoPrimary)
	}
	return fault.Config("cannot connect to PostgreSQL: %s; check the connection's URL", cause)
}

func broken(err error) bool {
	return dbkit.Broken(err) || errors.Is(err, pgconn.ErrConnClosed)
}

// failure prefers the context's error to whatever its end did to the connection.
func failure(ctx context.Context, err error) error {
	return cmp.Or(ctx.Err(), Classify(err))
}

// raced is for an error from SQL that the server has already accepted. If it now
// objects to the text itself, as to a name that is gone, the catalogue has changed.
func raced(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Position > 0 && server.Code != "42501" {
		return changedMeanwhile(err)
	}
	return err
}

// changedMeanwhile keeps only the text of err, which would otherwise be taken for the user's mistake.
func changedMeanwhile(err error) error {
	return fault.Transient("the source changed as the read began (%s); run again", err.Error())
}
