package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + name + ".md")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// allSettings adds the settings of t and of all below it, by the paths that the reference uses.
func allSettings(t reflect.Type, prefix string, into map[string]setting) {
	switch t.Kind() {
	case reflect.Map:
		allSettings(t.Elem(), prefix+"*.", into)
	case reflect.Pointer, reflect.Slice:
		allSettings(t.Elem(), prefix, into)
	case reflect.Struct:
		if t == reflect.TypeFor[tableEntry]() {
			prefix = ""
		}
		for _, s := range settingsOf(t) {
			into[prefix+s.name] = s
			allSettings(s.Type, prefix+s.name+".", into)
		}
	}
}

func TestReferenceHasEverySetting(t *testing.T) {
	settings := map[string]setting{}
	allSettings(reflect.TypeFor[document](), "", settings)
	for _, table := range regexp.MustCompile(`(?m)^\| setting \|.*\n.*\n((?:\|.*\n)+)`).FindAllStringSubmatch(page(t, "configuration"), -1) {
		for row := range strings.Lines(table[1]) {
			cells := strings.Split(row, " | ")
			name := strings.Trim(cells[0], "|` ")
			s, ok := settings[name]
			if !ok {
				t.Errorf("the reference has %s twice, or it is no setting", name)
			}
			delete(settings, name)
			if want := s.Tag.Get("default"); want != "" && cells[1] != "`"+want+"`" || s.is(required) != (cells[1] == "required") {
				t.Errorf("the reference gives %s the default %s, but its tags are %s", name, cells[1], s.Tag)
			}
			for _, choice := range s.list("oneof") {
				if !strings.Contains(cells[2], choice) {
					t.Errorf("the reference does not say that %s takes %s", name, choice)
				}
			}
		}
	}
	for name := range settings {
		t.Errorf("the reference lacks %s", name)
	}
}

func TestReferenceExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page(t, "configuration")+page(t, "warehouse")+page(t, "sap"), -1)
	if len(examples) == 0 {
		t.Fatal("the reference has no examples")
	}
	t.Chdir(t.TempDir())
	for _, example := range examples {
		mustRead(t, example[1])
	}
}
