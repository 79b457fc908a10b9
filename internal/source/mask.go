package source

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
)

// Mask hides a column's values: all but the last characters or, if KeepLast is 0, by a hash.
type Mask struct{ KeepLast int }

// Secret is the key of the hashes. It prints as nothing.
type Secret struct{ key *[]byte }

// NewSecret keeps text as a secret.
func NewSecret(text string) Secret { return Secret{new([]byte(text))} }

// Equal reports whether both give the same hashes.
func (s Secret) Equal(other Secret) bool {
	return s == other || s.key != nil && other.key != nil && s.check() == other.check()
}

func (s Secret) newHash() hash.Hash { return hmac.New(sha256.New, *s.key) }

// check tells one secret from another. Its text is none that a value can have, as it is not UTF-8.
func (s Secret) check() string {
	h := s.newHash()
	h.Write([]byte("\xffcheck"))
	return hex.EncodeToString(h.Sum(nil)[:8])
}

// masked returns a column as it is published.
func (m Mask) masked(c schemas.Column, secret Secret) schemas.Column {
	if m.KeepLast == 0 {
		return schemas.Column{Name: c.Name, Length: hex.EncodedLen(sha256.Size), Mask: "hash " + secret.check()}
	}
	out := schemas.Column{Name: c.Name, Mask: fmt.Sprint("keep_last ", m.KeepLast)}
	if c.Type.Kind == schemas.String {
		out.Length, out.Large = c.Length, c.Large
	}
	return out
}

// checkMasks refuses a mask that would be of no use on a key, and a column that a mask for all tables narrowly misses.
func (s Shape) checkMasks(names, key []string) error {
	for _, name := range key {
		if s.Masks[name].KeepLast > 0 {
			return fault.Config(`the key column %q has "keep_last", which would give several rows one key; mask it with "hash"`, name)
		}
	}
	for _, masked := range slices.Sorted(maps.Keys(s.Masks)) {
		for _, name := range names {
			if s.reads(name) && strings.EqualFold(name, masked) && !s.underMask(name) {
				return fault.Config(`"mask" names %q, and the column %q differs only in case; give that a mask too, or "none"`, masked, name)
			}
		}
	}
	return nil
}

// mask leaves the rows' keys as they are.
func (f *finish) mask(rows schemas.Stream[schemas.Row]) schemas.Stream[schemas.Row] {
	table := f.clear.Table
	maskers := make([]masker, len(table.Columns))
	var columns []int
	for i, c := range table.Columns {
		if !c.Secret {
			continue
		}
		columns, maskers[i] = append(columns, i), masker{Mask: f.shape.Masks[c.Name], typ: c.Type}
		if maskers[i].KeepLast == 0 {
			maskers[i].hash = f.shape.Secret.newHash()
		}
	}
	if columns == nil {
		return rows
	}
	codec, masked := schemas.NewCodec(table), func(column int, v *schemas.Value) []byte { return maskers[column].apply(v) }
	return stream.Map(rows, func(row schemas.Row) (schemas.Row, error) {
		value, err := codec.WithTexts(row.Value, columns, masked)
		return schemas.Row{Key: row.Key, Value: value}, err
	})
}

// masker masks one column's values. It is not safe for concurrent use.
type masker struct {
	Mask
	typ       schemas.Type
	hash      hash.Hash
	text, out []byte
	sum       [sha256.Size]byte
}

// apply returns a value's masked text, which is valid until the next call.
func (m *masker) apply(v *schemas.Value) []byte {
	m.text = m.typ.Append(m.text[:0], v)
	if m.KeepLast > 0 {
		m.out = appendLast(m.out[:0], m.text, m.KeepLast)
		return m.out
	}
	m.hash.Reset()
	m.hash.Write(m.text)
	m.out = hex.AppendEncode(m.out[:0], m.hash.Sum(m.sum[:0]))
	return m.out
}

// appendLast puts a star for each character but the last n. A text that has no others is all stars.
func appendLast(dst, text []byte, n int) []byte {
	stars := utf8.RuneCount(text)
	if stars > n {
		stars -= n
	}
	for range stars {
		_, size := utf8.DecodeRune(text)
		dst, text = append(dst, '*'), text[size:]
	}
	return append(dst, text...)
}
