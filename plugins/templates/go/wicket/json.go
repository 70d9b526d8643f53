package wicket

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Object is a JSON object. Its values are string, bool, json.Number, []any, Object or nil.
type Object = map[string]any

// Get returns the member called name, or T's zero value if there is none. A member of another type
// is an error. So is a key that differs from name only in case, which some servers would take for it.
func Get[T any](object Object, name string) (T, error) {
	var zero T
	folded := foldCase(name)
	for key := range object {
		if key != name && foldCase(key) == folded {
			return zero, fmt.Errorf("`%s` is given in another letter case", name)
		}
	}
	member, present := object[name]
	value, fits := member.(T)
	if present && !fits {
		return zero, fmt.Errorf("`%s` must be of type %T", name, zero)
	}
	return value, nil
}

// foldCase gives one spelling for all that a server might take for the same key, as the gateway does.
func foldCase(text string) string {
	followsI := false
	return strings.Map(func(letter rune) rune {
		if followsI && letter == '\u0307' {
			return -1
		}
		followsI = letter == 'i'
		return letter
	}, expansions.Replace(strings.ToLower(strings.ToUpper(text))))
}

func parseObject(text string) (object Object, readable bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&object)
	return object, err == nil && object != nil
}

func decodeConfig(text string, config any) error {
	// encoding/json would take `forbidden:`, with its list left out, for an empty list.
	if settings, readable := parseObject(text); !readable || hasNull(settings) {
		return errors.New("expected a mapping in which nothing is null")
	}
	defaults, _ := json.Marshal(config)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(config)
	if known, _ := parseObject(string(defaults)); err != nil && len(known) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(known)), "`, `")
		return fmt.Errorf("%w; the settings are `%s`", err, names)
	}
	return err
}

func hasNull(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasNull)
	case Object:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasNull)
	}
	return value == nil
}
