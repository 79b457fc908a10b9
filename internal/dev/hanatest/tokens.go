package hanatest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type tokenKind int

const (
	symbol  tokenKind = iota // also a number, a parameter, or finished PostgreSQL text
	word                     // unquoted, in lower case
	quoted                   // a name in quotes, with its case swapped
	literal                  // a string in quotes
	group                    // parentheses
)

type token struct {
	kind  tokenKind
	text  string
	inner tokens
}

type tokens []*token

var (
	lexeme = regexp.MustCompile(`^(?s:\s+|--[^\n]*|/\*.*?\*/|"(?:[^"]|"")+"|[xXnN]?'(?:[^']|'')*'|[\pL_#][\pL\d_#$]*|` +
		`(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|<>|<=|>=|!=|=>|\|\||::|.)`)
	plainWord = regexp.MustCompile(`^[A-Za-z_][\w$]*$`)
	wordStart = regexp.MustCompile(`^[\pL_#]`)
)

// tokenize also numbers the ? markers, and returns their count.
func tokenize(sql string) (_ tokens, markers int, _ error) {
	stack := []*token{{}}
	for sql != "" {
		text := lexeme.FindString(sql)
		sql = sql[len(text):]
		parent, t := stack[len(stack)-1], &token{text: text}
		switch {
		case strings.TrimSpace(text) == "", strings.HasPrefix(text, "--"), strings.HasPrefix(text, "/*"),
			text == ";" && strings.TrimSpace(sql) == "":
			continue
		case text == "(":
			t.kind, stack = group, append(stack, t)
		case text == ")" && len(stack) > 1:
			stack = stack[:len(stack)-1]
			continue
		case text == "?":
			markers++
			t.text = "$" + strconv.Itoa(markers)
		case text == "::", len(text) == 1 && strings.Contains(`)$;'"[]~%^&|@\`, text):
			return nil, 0, syntaxError("incorrect syntax near %q", text)
		case text[0] == '"':
			t.kind, t.text = quoted, swapCase(text)
		case strings.HasPrefix(text, "x'"), strings.HasPrefix(text, "X'"):
			t.text = `'\x` + text[2:] + "::bytea"
		case strings.HasSuffix(text, "'"):
			t.kind, t.text = literal, strings.TrimLeft(text, "nN")
		case plainWord.MatchString(text):
			t.kind, t.text = word, strings.ToLower(text)
		case wordStart.MatchString(text):
			t.kind, t.text = quoted, `"`+swapCase(strings.ToUpper(text))+`"`
		}
		parent.inner = append(parent.inner, t)
	}
	if len(stack) > 1 || len(stack[0].inner) == 0 {
		return nil, 0, syntaxError("the statement ends too soon")
	}
	return stack[0].inner, markers, nil
}

func render(ts tokens) string {
	texts := make([]string, len(ts))
	for i, t := range ts {
		texts[i] = t.text
		if t.kind == group {
			texts[i] = "(" + render(t.inner) + ")"
		}
	}
	return strings.Join(texts, " ")
}

func raw(text string) tokens { return tokens{{text: text}} }

func parenthesized(inner ...tokens) tokens {
	return tokens{{kind: group, text: "(", inner: slices.Concat(inner...)}}
}

// value returns a name or a string without its quotes.
func (t *token) value() string {
	if t.kind != quoted && t.kind != literal {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// at tells whether the tokens from i on have these texts. "(" stands for a group, and "" for any token.
func (ts tokens) at(i int, texts ...string) bool {
	return i >= 0 && i+len(texts) <= len(ts) &&
		slices.EqualFunc(ts[i:i+len(texts)], texts, func(t *token, text string) bool { return text == "" || t.text == text })
}

func (ts tokens) index(texts ...string) int {
	for i := range ts {
		if ts.at(i, texts...) {
			return i
		}
	}
	return -1
}

// nameEnd returns where the dotted name that starts at i ends.
func (ts tokens) nameEnd(i int) int {
	for ts.at(i+1, ".", "") {
		i += 2
	}
	return min(i+1, len(ts))
}

func (ts tokens) splitAtCommas() (items []tokens) {
	for i := ts.index(","); i >= 0; i = ts.index(",") {
		items, ts = append(items, ts[:i]), ts[i+1:]
	}
	return append(items, ts)
}

func joinWithCommas(items []tokens) (ts tokens) {
	for _, item := range items {
		ts = append(append(ts, item...), raw(",")...)
	}
	return ts[:len(ts)-1]
}
