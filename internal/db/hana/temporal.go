package hana

import (
	"errors"
	"fmt"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

const secondsPerDay = 86_400

// The driver gives a time of day as a time on this day. What comes before it is
// HANA's empty date, time or timestamp.
var firstSecond = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

func (c *column) setTime(v *schemas.Value, t time.Time) error {
	empty := t.Unix() < firstSecond
	if !c.spelt {
		switch c.Kind {
		case schemas.Date:
			v.Int = t.Unix() / secondsPerDay
		case schemas.Time:
			v.Int = t.UnixMicro() - firstSecond*1e6
		default:
			v.Int = t.UnixMicro()
		}
		switch least, greatest := c.Kind.Range(); {
		case empty && c.Kind == schemas.Time:
			return errors.New(`the time is empty; under "types", make the column "time" to read that as NULL, or "string"`)
		case !empty && v.Int >= least && v.Int <= greatest && t.Nanosecond()%1000 == 0:
			return nil
		}
	}
	c.text = c.appendTime(c.text[:0], t, empty)
	err := c.parser.Parse(v, c.text)
	if err != nil || v.Null || empty || c.typed || t.Nanosecond()%1000 == 0 {
		return err
	}
	return fmt.Errorf(`%q has a seventh fractional digit; under "types", make the column "timestamp" to cut it or "string" to keep it`, c.text)
}

// appendTime writes t in HANA's default format.
func (c *column) appendTime(dst []byte, t time.Time, empty bool) []byte {
	switch {
	case c.Kind == schemas.Date && empty:
		return append(dst, "0000-00-00"...)
	case c.Kind == schemas.Date:
		return t.AppendFormat(dst, time.DateOnly)
	case c.Kind == schemas.Time && empty:
		return dst
	case c.Kind == schemas.Time && t.Unix() == firstSecond+secondsPerDay:
		return append(dst, "24:00:00"...)
	case c.Kind == schemas.Time:
		return t.AppendFormat(dst, "15:04:05.999")
	case empty:
		return append(dst, "0000-00-00 00:00:00"...)
	case c.wire == "SECONDDATE":
		return t.AppendFormat(dst, time.DateTime)
	}
	return t.AppendFormat(dst, time.DateTime+".0000000")
}
