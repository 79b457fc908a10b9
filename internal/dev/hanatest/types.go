package hanatest

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed catalog.sql
var catalogSQL string

// Type codes on the wire.
const (
	codeTinyint    = 1
	codeSmallint   = 2
	codeInteger    = 3
	codeBigint     = 4
	codeDecimal    = 5
	codeReal       = 6
	codeDouble     = 7
	codeChar       = 8
	codeVarchar    = 9
	codeNchar      = 10
	codeNvarchar   = 11
	codeBinary     = 12
	codeVarbinary  = 13
	codeClob       = 25
	codeNclob      = 26
	codeBlob       = 27
	codeBoolean    = 28
	codeString     = 29
	codeText       = 51
	codeShorttext  = 52
	codeAlphanum   = 55
	codeTimestamp  = 61
	codeSeconddate = 62
	codeDate       = 63
	codeTime       = 64
	codeGeometry   = 74
	codePoint      = 75
	codeFixed16    = 76
	codeFixed8     = 81
	codeFixed12    = 82
	codeVector     = 96
)

const (
	floatingScale = 32767
	textBase      = `text COLLATE "C"`
	// The checks count as HANA does. An escaped byte is one; see text.go.
	bytesBase = textBase + ` CONSTRAINT hana_length CHECK (octet_length(VALUE) <= %[1]d OR
		octet_length(regexp_replace(VALUE, '[\U0010FE00-\U0010FEFF]', 'x', 'g')) <= %[1]d)`
	unitsBase = textBase + ` CONSTRAINT hana_length CHECK (octet_length(VALUE) <= %[1]d OR
		length(regexp_replace(VALUE, '[\U00010000-\U0010FDFF]', 'xx', 'g')) <= %[1]d)`
	binaryBase = `bytea CONSTRAINT hana_length CHECK (length(VALUE) <= %d)`
)

// builtIn holds HANA's types. One with a base is a domain in the schema "hana", named like "NVARCHAR(10)",
// which PostgreSQL keeps with a column and reports for a parameter. The others are PostgreSQL's own, or domains of catalog.sql.
var builtIn = map[string]struct {
	code     byte
	postgres string
	base     string
}{
	"TINYINT":      {codeTinyint, "", "int2 CONSTRAINT hana_tinyint CHECK (VALUE BETWEEN 0 AND 255)"},
	"SMALLINT":     {codeSmallint, "int2", ""},
	"INTEGER":      {codeInteger, "int4", ""},
	"BIGINT":       {codeBigint, "int8", ""},
	"REAL":         {codeReal, "float4", ""},
	"DOUBLE":       {codeDouble, "float8", ""},
	"BOOLEAN":      {codeBoolean, "bool", ""},
	"DECIMAL":      {codeDecimal, "", "numeric"},
	"SMALLDECIMAL": {codeDecimal, "", "numeric"},
	"DATE":         {codeDate, "date", ""},
	"TIME":         {codeTime, "time(0)", ""},
	"SECONDDATE":   {codeSeconddate, "", "timestamp(0)"},
	"TIMESTAMP":    {codeTimestamp, "timestamp", ""},
	"CHAR":         {codeChar, "", bytesBase},
	"VARCHAR":      {codeVarchar, "", bytesBase},
	"ALPHANUM":     {codeAlphanum, "", bytesBase},
	"NCHAR":        {codeNchar, "", unitsBase},
	"NVARCHAR":     {codeNvarchar, "", unitsBase},
	"SHORTTEXT":    {codeShorttext, "", unitsBase},
	"BINARY":       {codeBinary, "", binaryBase},
	"VARBINARY":    {codeVarbinary, "", binaryBase},
	"BLOB":         {codeBlob, `hana."BLOB"`, ""},
	"CLOB":         {codeClob, `hana."CLOB"`, ""},
	"NCLOB":        {codeNclob, `hana."NCLOB"`, ""},
	"TEXT":         {codeText, `hana."TEXT"`, ""},
	"ST_POINT":     {codePoint, "", "bytea"},
	"ST_GEOMETRY":  {codeGeometry, "", "bytea"},
	"REAL_VECTOR":  {codeVector, "", textBase},
}

var typeAliases = map[string]string{
	"INT": "INTEGER", "FLOAT": "DOUBLE", "DEC": "DECIMAL", "LONGDATE": "TIMESTAMP", "DAYDATE": "DATE", "SECONDTIME": "TIME",
}

type dataType struct {
	name          string
	code          byte // 0 if HANA has no such type
	length, scale int
}

// parseType reads a type such as "DECIMAL(10,2)".
func parseType(text string) dataType {
	name, arguments, _ := strings.Cut(strings.ToUpper(strings.ReplaceAll(text, " ", "")), "(")
	if proper, ok := typeAliases[name]; ok {
		name = proper
	}
	t := dataType{name: name, code: builtIn[name].code}
	length, scale, _ := strings.Cut(strings.TrimSuffix(arguments, ")"), ",")
	t.length, _ = strconv.Atoi(length) // absent is 0
	t.scale, _ = strconv.Atoi(scale)
	switch {
	case name == "SMALLDECIMAL":
		t.length, t.scale = 16, floatingScale
	case name != "DECIMAL":
	case t.length == 0:
		t.length, t.scale = 34, floatingScale
	case t.length <= 18:
		t.code = codeFixed8
	case t.length <= 28:
		t.code = codeFixed12
	default:
		t.code = codeFixed16
	}
	return t
}

func (t dataType) hasLength() bool { return strings.Contains(builtIn[t.name].base, "hana_length") }

// postgres returns the name of the type that holds the values.
func (t dataType) postgres() string {
	switch known := builtIn[t.name]; {
	case t.fixedSize() > 0:
		return fmt.Sprintf(`hana."DECIMAL(%d,%d)"`, t.length, t.scale)
	case known.postgres != "":
		return known.postgres
	case t.hasLength():
		return fmt.Sprintf(`hana."%s(%d)"`, t.name, t.length)
	}
	return `hana."` + t.name + `"`
}

func (t dataType) fixedSize() int {
	switch t.code {
	case codeFixed8:
		return 8
	case codeFixed12:
		return 12
	case codeFixed16:
		return 16
	}
	return 0
}

func (t dataType) isLob() bool {
	return t.code == codeBlob || t.code == codeClob || t.code == codeNclob || t.code == codeText
}

func (t dataType) isCESU() bool {
	return t.code == codeNvarchar || t.code == codeNchar || t.code == codeShorttext || t.code == codeNclob || t.code == codeText
}

func (t dataType) isBinary() bool {
	return t.code == codeVarbinary || t.code == codeBinary || t.code == codeBlob || t.code == codePoint || t.code == codeGeometry
}

// domains creates each domain at its first use, on a connection apart from any client's transaction.
type domains struct {
	url  string
	mu   sync.Mutex
	pg   *pgconn.PgConn
	made map[string]bool
}

func (d *domains) create(ctx context.Context, types []dataType) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range types {
		name, base := t.postgres(), builtIn[t.name].base
		if base == "" || d.made[name] {
			continue
		}
		if d.pg == nil {
			if d.pg, err = pgconn.Connect(ctx, d.url); err != nil {
				return err
			}
		}
		if t.hasLength() {
			base = fmt.Sprintf(base, t.length)
		} else if t.fixedSize() > 0 {
			base += fmt.Sprintf("(%d,%d)", t.length, t.scale)
		}
		if err := d.pg.Exec(ctx, "CREATE DOMAIN "+name+" AS "+base).Close(); err != nil {
			return err
		}
		d.made[name] = true
	}
	return nil
}

func (d *domains) close() {
	if d.pg != nil {
		d.pg.Close(context.Background())
	}
}
