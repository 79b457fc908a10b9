package hanatest

import (
	"fmt"
	"strings"
)

// On the wire, days, seconds and ticks count from 1, and 0 is the empty date, which is stored as -infinity.
// A timestamp's seventh digit is stored as the ten thousands of its year.
const (
	emptyDate      = "-infinity"
	secondsPerDay  = 86400
	ticksPerSecond = 10_000_000
	dayZero        = 1721423 // as a Julian day number
	firstGregorian = 2299161 // 1582-10-15. HANA's earlier dates are Julian.
)

// storedTime returns the stored form of a literal that oddTime matches.
func storedTime(literal string, code byte) string {
	last := len(literal) - 1
	switch {
	case strings.HasPrefix(literal, "0000"):
		return emptyDate
	case code == codeTimestamp && literal[last] != '0':
		return literal[last:] + literal[:last]
	}
	return literal[:last]
}

// timeNumber encodes a date, time or timestamp from PostgreSQL's text format.
func timeNumber(text []byte, code byte) int64 {
	if string(text) == emptyDate {
		return 0
	}
	const year, month, day, hour, minute, second, fraction = 0, 1, 2, 3, 4, 5, 6
	var f [8]int64
	at, unit := year, int64(ticksPerSecond)
	if code == codeTime {
		at = hour
	}
	for _, c := range text {
		switch {
		case c < '0' || c > '9':
			at = min(at+1, fraction+1)
		case at == fraction:
			unit /= 10
			f[at] += int64(c-'0') * unit
		default:
			f[at] = f[at]*10 + int64(c-'0')
		}
	}
	seconds := f[hour]*3600 + f[minute]*60 + f[second]
	if code == codeTime {
		return seconds + 1
	}
	days := julianDay(f[year]%10000, f[month], f[day]) - dayZero
	seconds += (days - 1) * secondsPerDay
	switch code {
	case codeDate:
		return days
	case codeSeconddate:
		return seconds + 1
	}
	return seconds*ticksPerSecond + f[fraction] + f[year]/10000 + 1
}

// timeText undoes timeNumber.
func timeText(n int64, code byte) []byte {
	if n <= 0 {
		return []byte(emptyDate)
	}
	seconds, ticks := n-1, int64(0)
	switch code {
	case codeTime:
		return fmt.Appendf(nil, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	case codeDate:
		seconds *= secondsPerDay
	case codeTimestamp:
		seconds, ticks = seconds/ticksPerSecond, seconds%ticksPerSecond
	}
	year, month, day := calendarDay(seconds/secondsPerDay + 1 + dayZero)
	return fmt.Appendf(nil, "%04d-%02d-%02d %02d:%02d:%02d.%06d",
		year+ticks%10*10000, month, day, seconds/3600%24, seconds/60%60, seconds%60, ticks/10)
}

// julianDay and calendarDay count years from March of 4801 BC, which puts the leap day last.
func julianDay(year, month, day int64) int64 {
	months := (year+4800)*12 + month - 3
	years := months / 12
	n := years*1461/4 + (months%12*153+2)/5 + day - 32083
	if gregorian := n - years/100 + years/400 + 38; gregorian >= firstGregorian {
		return gregorian
	}
	return n
}

func calendarDay(n int64) (year, month, day int64) {
	days := n + 32082
	if n >= firstGregorian {
		centuries := (4*(n+32044) + 3) / 146097
		days += centuries - centuries/4 - 38
	}
	years := (4*days + 3) / 1461
	days -= years * 1461 / 4
	months := (5*days + 2) / 153
	return years - 4800 + months/10, (months+2)%12 + 1, days - (153*months+2)/5 + 1
}
