package postgres

import (
	"regexp"
	"strings"
)

// token matches the next piece of SQL: a string with backslash escapes, a plain
// one, a quoted name, a line comment, the start of a block comment or of a
// dollar-quoted string, a word, or one character.
var token = regexp.MustCompile(`^(?s:[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\r\n]*|/\*|` +
	`\$(?:\w|[^[:ascii:]])*\$|(?:\w|[^[:ascii:]])(?:[\w$]|[^[:ascii:]])*|.)`)

// enclose puts sql in parentheses, without a final semicolon and what follows it.
func enclose(sql string) string {
	rest := sql
	for rest != "" && rest[0] != ';' {
		_, rest = nextToken(rest)
	}
	return "(" + sql[:len(sql)-len(rest)] + "\n)"
}

// nextToken gives only the start of a block comment or a dollar-quoted string, and skips the rest of it.
func nextToken(sql string) (piece, rest string) {
	piece = token.FindString(sql)
	rest = sql[len(piece):]
	if piece == "/*" {
		rest = afterComment(rest)
	} else if len(piece) > 1 && piece[0] == '$' {
		_, rest, _ = strings.Cut(rest, piece)
	}
	return piece, rest
}

// afterComment skips the rest of a block comment, in which others can nest.
func afterComment(rest string) string {
	for depth := 1; depth > 0 && rest != ""; {
		switch {
		case strings.HasPrefix(rest, "/*"):
			depth, rest = depth+1, rest[2:]
		case strings.HasPrefix(rest, "*/"):
			depth, rest = depth-1, rest[2:]
		default:
			rest = rest[1:]
		}
	}
	return rest
}
