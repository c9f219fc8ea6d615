package rules

import "testing"

func TestStripURLs(t *testing.T) {
	for text, want := range map[string]string{
		"https://u:p@w@h/p?q=1#f":                  "https://h/p",
		"http://h/p?port=1:8080":                   "http://h/p",
		"db://u:p@a/,db://u:p@b/":                  "db://a/,db://b/",
		"https://h/@ann":                           "https://h/@ann",
		"https://h?mail=a@b":                       "https://h",
		"GET /a?x=1 /b?y=2 /c#z done":              "GET /a /b /c done",
		"Load 3: https://h/a?k=1 from ws://h/?k=2": "Load 3: https://h/a from ws://h/",
		"f (https://h/a.js?v=1:10:5)":              "f (https://h/a.js:10:5)",
		"f\n\thttps://h/a.js?v=1:10\ng":            "f\n\thttps://h/a.js:10\ng",
		"about:reader?url=x":                       "about:reader",
		"data:image/png;base64,AAAA":               "data:image/png",
		"why? issue #3, a@b":                       "why? issue #3, a@b",
	} {
		if got := stripURLs(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
