package redact

import "testing"

func TestHidingStacksHidesAllThoseOfAWait(t *testing.T) {
	for _, key := range []string{"wait.ended_by.stacktrace", "wait.behind.stacktrace"} {
		for pattern, want := range map[string]bool{"code.stacktrace": true, "code.*": true, "url.*": false} {
			if got := Keys([]string{pattern})(key); got != want {
				t.Errorf("%s hides %s: %v, want %v", pattern, key, got, want)
			}
		}
	}
}
