package cell

import (
	"bytes"
	"time"
)

// scanner reads the usual forms of dates and times.
type scanner struct {
	rest []byte
	bad  bool // some part was missing or out of range
}

func (s *scanner) dateAndTime(m *moment) error {
	// PostgreSQL puts the era last, but leap years depend on it.
	var bc bool
	s.rest, bc = bytes.CutSuffix(s.rest, []byte(" BC"))
	year, month, day, err := s.date()
	if err != nil {
		return err
	}
	if bc {
		year = 1 - year
	}
	at := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if s.bad || month < 1 || month > 12 || day < 1 || day > 28 && at.Day() != day {
		return errSyntax
	}
	m.days = min(max(at.Unix()/86_400, -farDays), farDays)
	if len(s.rest) == 0 {
		return nil
	}
	if !s.take('T') {
		s.take(',')
		if !s.spaces() {
			return errSyntax
		}
	}
	return s.timeOfDay(m)
}

func (s *scanner) date() (year, month, day int, err error) {
	switch width := countDigits(s.rest); {
	case width == 0: // Dec 31, 2019
		month = s.monthName()
		s.spaces()
		day = s.number(1, 2)
		s.take(',')
		s.spaces()
		year, err = s.lastYear()
		return year, month, day, err
	case width == 8:
		n := s.number(8, 8)
		return n / 10_000, n / 100 % 100, n % 100, nil
	case width >= 4:
		year = s.number(4, 7)
		mark := s.dateMark()
		month = s.number(1, 2)
		s.need(mark)
		return year, month, s.number(1, 2), nil
	}
	return s.yearLast()
}

func (s *scanner) yearLast() (year, month, day int, err error) {
	day = s.number(1, 2)
	mark := byte(' ')
	if !s.take(mark) {
		mark = s.dateMark()
	}
	named := countDigits(s.rest) == 0
	if named {
		month = s.monthName()
	} else {
		month = s.number(1, 2)
	}
	s.need(mark)
	year, err = s.lastYear()
	if err != nil || named || mark == '.' {
		return year, month, day, err
	}
	if month > 12 {
		return year, day, month, nil
	}
	if day <= 12 && day != month && day*month != 0 {
		err = errDayOrder
	}
	return year, month, day, err
}

func (s *scanner) lastYear() (int, error) {
	if !s.bad && countDigits(s.rest) == 2 {
		return 0, errShortYear
	}
	year := s.number(4, 4)
	if !s.bad {
		return year, nil
	}
	return 0, errSyntax
}

func (s *scanner) dateMark() byte {
	for _, mark := range []byte("-./") {
		if s.take(mark) {
			return mark
		}
	}
	s.bad = true
	return 0
}

func (s *scanner) monthName() int {
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); s.word(name) || s.word(name[:3]) {
			return int(month)
		}
	}
	s.bad = true
	return 0
}

// timeOfDay reads a time and its offset, which must end the text.
func (s *scanner) timeOfDay(m *moment) error {
	hour := s.number(1, 2)
	s.need(':')
	minute, second := s.number(2, 2), 0
	if s.take(':') {
		second = s.number(2, 2)
		if s.take('.') || s.take(',') {
			s.fraction(m)
		}
	}
	if len(s.rest) > 0 {
		s.spaces()
		if pm := s.word("PM"); pm || s.word("AM") {
			s.bad = s.bad || hour < 1 || hour > 12
			hour %= 12
			if pm {
				hour += 12
			}
			s.spaces()
		}
		s.zone(m)
	}
	m.micros += int64(hour*3600+minute*60+second) * microsPerSecond
	if s.bad || len(s.rest) > 0 || minute > 59 || second > 59 || m.micros > microsPerDay {
		return errSyntax
	}
	return nil
}

func (s *scanner) fraction(m *moment) {
	width := countDigits(s.rest)
	kept := min(width, 6)
	m.finer = len(bytes.TrimLeft(s.rest[kept:width], "0")) > 0
	m.micros = int64(s.number(1, 6)) * powersOfTen[6-kept]
	s.rest = s.rest[width-kept:]
}

func (s *scanner) zone(m *moment) {
	west := s.take('-')
	if !west && !s.take('+') {
		m.zoned = s.word("Z") || s.word("UTC") || s.word("GMT")
		return
	}
	hour, minute, second := s.number(2, 2), 0, 0
	if s.take(':') || len(s.rest) > 0 {
		minute = s.number(2, 2)
		if s.take(':') {
			second = s.number(2, 2)
		}
	}
	s.bad = s.bad || hour > 23 || minute > 59 || second > 59
	m.zoned, m.offset = true, int64(hour*3600+minute*60+second)
	if west {
		m.offset = -m.offset
	}
}

// number reads from least to most digits.
func (s *scanner) number(least, most int) (n int) {
	i := 0
	for ; i < most && i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + int(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[i:], s.bad || i < least
	return n
}

func (s *scanner) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) need(c byte) { s.bad = !s.take(c) || s.bad }

func (s *scanner) spaces() (found bool) {
	for s.take(' ') {
		found = true
	}
	return found
}

func (s *scanner) word(w string) bool {
	if len(s.rest) < len(w) || !isOneOf(s.rest[:len(w)], w) {
		return false
	}
	s.rest = s.rest[len(w):]
	return true
}
