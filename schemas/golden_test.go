package schemas

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// golden guards bytes that are in users' state and topics. A change to them needs a new format version.
func golden(t *testing.T, name, got string) {
	t.Helper()
	if *update {
		must(0, os.WriteFile("testdata/"+name, []byte(got), 0o600))
	}
	want := strings.ReplaceAll(string(must(os.ReadFile("testdata/"+name))), "\r\n", "\n")
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGoldenValuesKeysAndChecksum(t *testing.T) {
	var out strings.Builder
	var sum Checksum
	for _, line := range [][]string{
		{"string", "", "a", "a\x00b", "Größe"},
		{"boolean", "false", "true"},
		{"int", "-2147483648", "-1", "0", "2147483647"},
		{"long", "-9223372036854775808", "64"},
		{"float", "-0", "0.1", "NaN"},
		{"double", "-Infinity", "-0", "0", "1e30", "Infinity", "NaN"},
		{"bytes", `\x`, `\x00ff`},
		{"decimal(10,2)", "-1.29", "-1.28", "-0", "1.0", "1.00", "1.28"},
		{"decimal(38,4)", "183.9382", "-1E+30"},
		{"decimal", "-1.50", "-0.0", "1E-30", "1.0", "1.00", "1E+30"},
		{"date", "0001-01-01", "1969-12-31", "9999-12-31"},
		{"time", "00:00:00", "23:59:59.9999990"},
		{"timestamp", "0001-01-01T00:00:00", "2024-03-31T02:30:00", "9999-12-31T23:59:59"},
		{"timestamptz", "2024-03-31T02:30:00+02:00"},
		{"uuid", "00112233-4455-6677-8899-AABBCCDDEEFF"},
	} {
		table := tableOf("*k:"+line[0], nil)
		for _, text := range line[1:] {
			row := rowOf(table, text)
			sum.Apply(Change{After: row.Value})
			fmt.Fprintf(&out, "%s %q: text %q, key %x, value %x\n", line[0], text, textsOf(table, cellsOf(table, text))[0], row.Key, row.Value)
		}
	}
	golden(t, "values.txt", out.String()+"checksum "+sum.String()+"\n")
}

func TestGoldenSchemas(t *testing.T) {
	spec := "*id:long /BIC/A:string _BIC_A:string 1X:string"
	for i, name := range allTypes {
		spec += fmt.Sprintf(" c%d:%s", i, name)
	}
	table, text := tableOf(spec, nil), ""
	for _, s := range []Schema{table.KeySchema(), table.ValueSchema(Envelope), table.ValueSchema(Flat)} {
		text += fmt.Sprintf("%016x %s\n", s.Fingerprint, s.Text)
	}
	golden(t, "schemas.txt", text)
}

func TestFingerprintsAreAvros(t *testing.T) {
	for schema, want := range map[string]int64{`"null"`: 7195948357588979594, `"int"`: 8247732601305521295, `"string"`: -8142146995180207161} {
		if got := int64(fingerprint(schema)); got != want {
			t.Errorf("%s: got %d, want %d", schema, got, want)
		}
	}
}

func TestChecksumFollowsChanges(t *testing.T) {
	var direct, followed, read Checksum
	for i := range 100 {
		old, now := fmt.Append(nil, "old", i), fmt.Append(nil, "new", i)
		direct.Apply(Change{After: now})
		for _, c := range []Change{{After: old}, {After: old[1:]}, {Before: old, After: now}, {Before: old[1:]}} {
			followed.Apply(c)
		}
	}
	must(0, read.UnmarshalText(must(direct.MarshalText())))
	if followed != direct || read != direct || direct == (Checksum{}) || read.UnmarshalText([]byte("00")) == nil {
		t.Errorf("direct %s, followed %s, read %s", direct, followed, read)
	}
}
