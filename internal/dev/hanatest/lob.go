package hanatest

import (
	"errors"
	"slices"
	"unicode/utf8"
)

// The options of a piece of a LOB.
const (
	lobNull = 1
	lobData = 2
	lobLast = 4
)

// inlineLob is how many characters of a LOB travel with its row.
const inlineLob = 1024

// locator is the unread rest of a LOB. A character is a byte, or for CESU-8 a UTF-16 code unit.
type locator struct {
	rest   []byte
	cesu   bool
	offset uint64
}

func (l *locator) next(characters int) (piece []byte, options byte) {
	size := 0
	for ; size < len(l.rest) && characters > 0; characters-- {
		size++
		for l.cesu && size < len(l.rest) && !utf8.RuneStart(l.rest[size]) {
			size++
		}
		if l.cesu && characters == 1 && size+1 < len(l.rest) && l.rest[size] == 0xed && l.rest[size+1] >= 0xb0 {
			characters++ // keep a surrogate pair together
		}
		l.offset++
	}
	piece, l.rest = l.rest[:size], l.rest[size:]
	if len(l.rest) == 0 {
		return piece, lobData | lobLast
	}
	return piece, lobData
}

func (s *session) appendLob(b []byte, t dataType, value []byte, inTransaction bool) []byte {
	l := locator{rest: t.wireBytes(value), cesu: t.isCESU()}
	whole := l
	whole.next(len(whole.rest))
	size := len(l.rest)
	piece, options := l.next(inlineLob)
	s.lastID++
	if len(l.rest) > 0 && inTransaction {
		s.locators[s.lastID] = &locator{slices.Clone(l.rest), l.cesu, l.offset}
	}
	b = le.AppendUint64(le.AppendUint64(append(b, 0, options, 0, 0), whole.offset), uint64(size))
	return append(le.AppendUint32(le.AppendUint64(b, s.lastID), uint32(len(piece))), piece...)
}

func (s *session) readLob(r reader) (reply, error) {
	id, offset, size := r.uint64(), r.uint64(), r.uint32()
	l := s.locators[id]
	if l == nil || offset != l.offset+1 {
		return reply{}, errors.New("invalid lob locator id: a LOB is read once, in order, inside its transaction")
	}
	piece, options := l.next(int(size))
	if len(l.rest) == 0 {
		delete(s.locators, id)
	}
	data := le.AppendUint32(append(le.AppendUint64(nil, id), options), uint32(len(piece)))
	return reply{parts: []part{{kind: partReadLobReply, count: 1, data: append(append(data, 0, 0, 0), piece...)}}}, nil
}

// upload is an execution that waits for the rest of the LOBs in its last row.
type upload struct {
	*statement
	rows [][][]byte
	open []int // the unfinished parameters, whose positions serve as locators
}

// bind reads the rows of parameters, and runs the statement unless a LOB is unfinished.
func (s *session) bind(st *statement, req request) (reply, error) {
	parameters := req.parts[partParameters]
	u := &upload{statement: st, rows: make([][][]byte, max(parameters.count, 1))}
	r, width := reader(parameters.data), len(st.parameters)
	values, lobSizes := make([][]byte, len(u.rows)*width), map[int]int{}
	for n := range u.rows {
		if len(u.open) > 0 {
			return reply{}, errors.New("only the last row may have an unfinished LOB")
		}
		row := values[n*width:][:width]
		clear(lobSizes)
		for i, t := range st.parameters {
			switch null := r.uint8()&0x80 != 0; {
			case null:
			case t.isLob():
				if r.uint8()&lobLast == 0 {
					u.open = append(u.open, i)
				}
				lobSizes[i] = int(r.uint32())
				r.uint32() // its position: the pieces follow the row in order
			default:
				row[i] = t.readValue(&r)
			}
		}
		for i := 0; len(lobSizes) > 0 && i < width; i++ {
			if size, ok := lobSizes[i]; ok {
				row[i] = r.take(size)
			}
		}
		u.rows[n] = row
	}
	if len(u.open) > 0 && req.autocommit {
		return reply{}, &hanaError{codeLobAutocommit, "LOB streaming is not permitted in auto-commit mode"}
	}
	return s.resume(u, req.autocommit)
}

func (s *session) writeLob(p part) (reply, error) {
	u, r := s.upload, reader(p.data)
	if u == nil {
		return reply{}, errors.New("invalid lob locator id")
	}
	row := u.rows[len(u.rows)-1]
	for range p.count {
		i, options, _ := int(r.uint64()), r.uint8(), r.uint64()
		row[i] = append(row[i], r.take(int(r.uint32()))...)
		if options&lobLast != 0 {
			u.open = slices.DeleteFunc(u.open, func(open int) bool { return open == i })
		}
	}
	return s.resume(u, false)
}

func (s *session) resume(u *upload, autocommit bool) (reply, error) {
	if len(u.open) > 0 {
		s.upload = u
		locators := part{kind: partWriteLobReply, count: len(u.open)}
		for _, i := range u.open {
			locators.data = le.AppendUint64(locators.data, uint64(i))
		}
		return reply{function: u.function(), parts: []part{locators}}, nil
	}
	s.upload = nil
	for i, t := range u.parameters {
		for _, row := range u.rows {
			if t.isLob() && row[i] != nil {
				row[i] = t.storedBytes(row[i])
			}
		}
	}
	return s.execute(u.statement, u.rows, autocommit)
}
