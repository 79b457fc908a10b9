package hana

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/warehouse"
)

var errNoAnswer = errors.New("no answer in time")

const (
	codeOutOfMemory   = 4
	codeWrongPassword = 10
	codeRolledBack    = 129
	codeNoRight       = 258
	codeUserLocked    = 416
	codeColumnStore   = 2048
)

// passing lists the error codes that another try may not meet.
var passing = []int{
	4, 132, 142, // out of memory, other resources or transactions
	18, 148, 1888, 1890, // shutting down, starting, unavailable, stopped
	1891, 1892, 1893, 1894, 1895, 1896, // HANA Cloud is starting, stopping, being upgraded, resized, recovered or maintained
	616, 1034, 1038, // turned away by a workload class, for too many connections, or under load
	16,            // "statement retry"
	129, 145, 149, // rolled back by an internal error, or one between nodes
	131, 133, 146, // lock timeout, deadlock, resource busy
	138, 143, 150, // serialization failures, a view that is too old
	139, 613, // cancelled, timed out
}

// rejections lists the codes that a row is at fault for, whatever the other rows are.
var rejections = []int{
	274, 287, 677, // too large, NULL, a CHECK constraint
	303, 304, 314, 339, // no date, division by zero, overflow, no number
}

const upperCase = "HANA reads a name without double quotes as upper case"

// remedies has the codes that the user has to correct.
var remedies = map[int]string{
	7:    "correct the SQL",
	10:   "check the user and password in the connection's URL",
	19:   "have a valid licence key installed",
	20:   "have the user's validity period extended",
	257:  "correct the SQL",
	258:  "grant that right to the connection's user",
	259:  "check the table's name and schema; " + upperCase,
	260:  "check the column's name; " + upperCase,
	266:  "correct the SQL",
	268:  "give each column a name of its own",
	295:  "choose a shorter key, as HANA allows 16,384 bytes",
	328:  "check the function's name; " + upperCase,
	362:  "check the schema's name; " + upperCase,
	414:  "change the user's password, and the connection's URL",
	415:  "have the user activated",
	416:  "have the user unlocked, and check the password in the connection's URL",
	1889: "have the instance's encryption key made available again",
	2055: "have the table partitioned",
	4321: "add TLSServerName or TLSRootCAFile to the connection's URL",
}

// sizeLimit finds a limit that each try would meet again. HANA reports those under codes that also stand for passing troubles.
var sizeLimit = regexp.MustCompile(`(?i)statement_memory_limit|size limit|max(imum|\.)? (number of (rows|records)|(\w+ )?(size|length))`)

func reachesLimit(server driver.DBError) bool {
	return slices.Contains([]int{codeOutOfMemory, codeRolledBack, codeColumnStore}, server.Code()) && sizeLimit.MatchString(server.Text())
}

// codeOf returns HANA's code for an error, or 0 if it is not HANA's.
func codeOf(err error) int {
	if server, ok := errors.AsType[driver.DBError](err); ok {
		return server.Code()
	}
	return 0
}

// Classify marks an error from go-hdb as fault.ErrTransient or, with a remedy,
// as fault.ErrConfig, and wraps one about a row in a warehouse.Rejection. It returns
// any other error as it is: nil, a context's, and one that is already marked.
func Classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, fault.ErrConfig) || errors.Is(err, fault.ErrTransient) {
		return err
	}
	if server, ok := errors.AsType[driver.DBError](err); ok {
		if remedy, ok := remedies[server.Code()]; ok {
			return fault.Config("HANA: %w; %s", err, remedy)
		}
		if reachesLimit(server) {
			return fault.Config(`HANA: %w; another try would reach that limit too, so have it raised or the table partitioned, or take less with "where" or "columns"`, err)
		}
		if server.IsFatal() || slices.Contains(passing, server.Code()) {
			return fault.Transient("HANA: %w", err)
		}
		if slices.Contains(rejections, server.Code()) {
			return &warehouse.Rejection{Err: quotingRows(err), Cause: server.Text()}
		}
		return quotingRows(err)
	}
	if broken(err) {
		// Not wrapped, so that no caller can take an io.EOF for the end of the rows.
		return fault.Transient("the connection to HANA was lost: %s", err.Error())
	}
	return err
}

// quotingRows notes that the server's words in err may hold a row's value, as those of a failed conversion do.
func quotingRows(err error) error {
	server, ok := errors.AsType[driver.DBError](err)
	if !ok {
		return err
	}
	return fault.Quoting(err, server.Error(), fmt.Sprint("SQL error ", server.Code(), dbkit.WordsNotShown))
}

func connectError(err error, encrypted bool) error {
	if _, ok := errors.AsType[driver.DBError](err); ok {
		return Classify(err)
	}
	cause := "cannot connect to HANA: " + err.Error()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted:
		return fault.Config("%s; in the connection's URL, set TLSRootCAFile to the PEM file of the server's CA, and TLSServerName to a name in its certificate", cause)
	case plain:
		return fault.Config("%s; that port does not speak TLS, so check it and the TLS parameters in the connection's URL", cause)
	case !broken(err) && !errors.Is(err, errNoAnswer):
		return fault.Config("%s; check the connection's URL", cause)
	case encrypted:
		return fault.Transient("%s; check that it is running and admits this address, and the host and port in the connection's URL", cause)
	}
	return fault.Transient("%s; check that it is running, and the host and port in the connection's URL; if it takes only TLS, as HANA Cloud does, add TLSServerName", cause)
}

func broken(err error) bool {
	return dbkit.Broken(err) || errors.Is(err, sqldriver.ErrBadConn) || errors.Is(err, sql.ErrConnDone)
}

// failure prefers the context's error to whatever its end did to the connection.
func failure(ctx context.Context, err error) error {
	return cmp.Or(ctx.Err(), Classify(err))
}
