package mapper_test

import (
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/rules/defaults"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
	"github.com/spanmark/spanmark/marker"
)

func TestMatching(t *testing.T) {
	get := interval(
		"get user",
		0,
		2,
	).typed(
		queryType,
	).with(
		attribute.Int("status", 404),
		attribute.String("url", "/u"),
		attribute.Bool("cached", true),
	)
	get.Category, get.Subcategory = "Network", "HTTP"
	for match, want := range map[string]bool{
		"{}": true, "{name: get user}": true, "{name: get}": false, "{name: 'g*t*r'}": true,
		"{name: 'get u*user'}": false,
		"{name: [x, 'get *']}": true, "{name: '!get *'}": false, "{name: ['*', '!x']}": true, `{name: 'get\*'}`: false,
		"{category: Network, subcategory: HTTP, type: query}": true, "{category: Network, type: heap}": false,
		"{phase: interval}": true, "{phase: instant}": false,
		"{shorter_than: 2ms}": false, "{shorter_than: 2.1ms}": true, "{at_least: 2ms}": true, "{at_least: 3ms}": false,
		"{fields: {status: 404}}": true, "{fields: {status: '4*'}}": true, "{fields: {status: [200, 204]}}": false,
		"{fields: {status: '>=404'}}": true, "{fields: {status: '>404'}}": false, "{fields: {status: '< 500'}}": true,
		"{fields: {status: ['>=400', '!>=500']}}": true, "{fields: {url: '>0'}}": false,
		"{fields: {cached: true}}": true,
		"{fields: {url: '*'}}":     true, "{fields: {host: '*'}}": false,
		"{without: host}": true, "{without: [host, url]}": false,
	} {
		dropped := mapFile(t, "[{match: "+match+", drop: true}]", get).Stats().Dropped
		equal(t, match, dropped == 1, want)
	}
}

func TestDurationsMatchOnlyWhatHasOne(t *testing.T) {
	f := mapFile(t, "[{match: {shorter_than: 1h}, drop: true}]",
		finish("end", 0), instant("i", 1), begin("pair", 2), finish("pair", 3), begin("start", 4))
	f.want(t, "<main>(*i end start)")
}

func TestActions(t *testing.T) {
	m := interval("load", 0, 1).typed(queryType).with(
		attribute.String(
			"sql",
			"https://me:pw@a.example/p?token=1#f",
		),
		attribute.String("user", "ann"),
		attribute.Int("code", 500),
		attribute.Int("x.y", 1),
	)
	m.Stack = "f"
	f := mapFile(t, `
rules:
  - id: tidy
    rename_fields: {sql: url.full}
    strip_url: url.full
    set: {n: 1, ratio: 0.5, ok: true, version: "2", host: "{url.full|host}", none: "{missing}"}
    name: ["{missing}", "{{{marker.type} {marker.name} {url.full|path} for {user}"]
    drop_fields: ["x.*", code.stacktrace]
    kind: client
  - match: {name: "* for ann", fields: {code: ">=500"}}
    status: error
    status_message: "{user} got {code}"
  - id: tidy
    redact: user
`, m)
	span := f.one(t, "{query load /p for REDACTED")
	equal(t, "attributes", span.Attributes().AsRaw(), map[string]any{
		"url.full": "https://a.example/p", "user": "REDACTED", "code": int64(500),
		"n": int64(1), "ratio": 0.5, "ok": true, "version": "2", "host": "a.example",
		"marker.type": "query", "thread.id": int64(1), "thread.name": "main",
	})
	equal(
		t,
		"kind and status",
		[]any{span.Kind(), span.Status().Code(), span.Status().Message()},
		[]any{ptrace.SpanKindClient, ptrace.StatusCodeError, "REDACTED got 500"},
	)
	equal(t, "counts", f.Stats().Rules, []mapper.RuleStats{{ID: "tidy", Redacted: 4}})
	equal(t, "schema", schemasOf(t, f.batches...)["query"].Fields, []marker.Field{{Key: "url.full", InLabel: true}})
}

func TestARenamedFieldReplacesOneOfThatKey(t *testing.T) {
	m := interval("a", 0, 1).with(attribute.Int("old", 1), attribute.Int("new", 2))
	equal(t, "new", mapFile(t, "[{rename_fields: {old: new}}]", m).one(t, "a").Attr("new"), "1")
}

func TestALaterRuleUndoesADrop(t *testing.T) {
	f := mapFile(t, `
- {id: all, drop: true}
- {match: {name: b}, name: bee}
- {match: {name: bee}, drop: false}
- {match: {fields: {keep: "*"}}, drop: false}
- {match: {name: d}, drop: true}
`, interval("a", 0, 1), interval("b", 2, 3), interval("c", 4, 5).with(attribute.Int("keep", 1)),
		interval("d", 6, 7).with(attribute.Int("keep", 1)))
	f.want(t, "<main>(bee c)")
	equal(t, "counts", f.Stats().Rules, []mapper.RuleStats{{ID: "all", Dropped: 1}, {ID: "rules[4]", Dropped: 1}})
}

func TestARuleMakesAnIntervalAsynchronous(t *testing.T) {
	marks := []mark{begin("wait", 0), interval("a", 1, 2), finish("wait", 3)}
	const rules = "[{match: {name: wait}, async: true}]"
	mapFile(t, rules, marks...).want(t, "<main>(wait a)")

	s := newStreamRig(mapper.StreamOptions{Rules: rulesOf(t, rules)})
	for _, m := range marks {
		s.add(m)
		s.after(rigWait)
	}
	s.want(t, "wait a")
}

func TestErrorsNameTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"rule: []": "line 1: rule: unknown key, want one of rules",
		"rules:\n- match:\n    nme: a\n  drop: true": "line 3: rules[0].match.nme: unknown key, " +
			"want one of at_least, category,",
		"rules:\n- drop: true\n- kind: clint": `line 3: rules[1].kind: unknown value "clint", ` +
			"want one of client,",
		"rules: {drop: true}":         "rules: want a list",
		"just text":                   "rules: want a list",
		"- drop":                      "rules[0]: want keys with values",
		"- match: {name: a}":          "rules[0]: the rule does nothing",
		"- {drop: true, drop: false}": "rules[0].drop: the key is given twice",
		"- {match: {shorter_than: 5}, drop: true}":   `rules[0].match.shorter_than: "5" is not a positive duration`,
		"- {match: {name: }, drop: true}":            "rules[0].match.name: the value is missing",
		"- {match: {name: []}, drop: true}":          "rules[0].match.name: the list is empty",
		"- match:\n    name: !a\n  drop: true":       "rules[0].match.name: put quotes around text that starts with !",
		"- {match: {fields: {n: '>x'}}, drop: true}": `rules[0].match.fields.n: "x" is not a number`,
		"- name: {sql}":            "rules[0].name: want text, not a mapping; put quotes",
		"- name: [a, '{sql']":      "rules[0].name[1]: want a field's key between",
		"- name: '{sql|upper}'":    `unknown filter "upper"`,
		"- rename_fields: {a: ''}": "rules[0].rename_fields.a: the new key is empty",
		"- set: {a: [1]}":          "rules[0].set.a: want one value",
		"rules:\n\t- drop: true":   "line 2",
	} {
		if _, err := ruleyaml.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error is %v, want one with %q", text, err, want)
		}
	}
}

func TestRulesAsUsersSaveThem(t *testing.T) {
	const clean = "rules:\n  - match: {name: a}\n    drop: true\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "---\n# none\n---\n" + clean,
		`{"rules": [{"match": {"name": "a"}, "drop": true}]}`,
		"- {match: &m {name: a}, kind: Client}\n- {match: *m, drop: True}",
	} {
		mapFile(t, text, interval("a", 0, 1), interval("b", 2, 3)).want(t, "<main>(b)")
	}
	for _, empty := range []string{"", "# none\n", "rules:\n", "rules: []"} {
		equal(t, "rules in "+empty, len(rulesOf(t, empty)), 0)
	}
}

func TestEverySourcesDefaultsParse(t *testing.T) {
	paths, err := filepath.Glob("rules/defaults/*.yaml")
	must(t, err)
	equal(t, "sources", len(paths), 4)
	for _, path := range paths {
		rules, err := defaults.For(strings.TrimSuffix(filepath.Base(path), ".yaml"), false)
		must(t, err)
		equal(t, path+" has rules", len(rules) > 0, true)
	}
	rules, err := defaults.For("otlp", false)
	must(t, err)
	equal(t, "rules for another source", len(rules), 0)
}

func TestKeepAllKeepsTheNaming(t *testing.T) {
	sweep, log := &marker.Schema{Type: "go.sweep"}, &marker.Schema{Type: "go.log"}
	for keepAll, want := range map[bool]string{false: "<main>(*cache)", true: "<main>(*cache sweep)"} {
		rules, err := defaults.For("gotrace", keepAll)
		must(t, err)
		f := newFileRig(mapper.FileOptions{Rules: rules})
		f.add(
			t,
			interval("sweep", 0, 1).typed(sweep),
			instant("x", 2).typed(log).with(attribute.String("category", "cache")),
		)
		f.finish(t).want(t, want)
	}
}

func FuzzRules(f *testing.F) {
	f.Add(
		"rules: [{match: {name: 'a*', fields: {u: '!>1'}}, name: '{u|path}', strip_url: '*', set: {k: 1}}]",
		"http://a@b/c?d",
	)
	f.Fuzz(func(t *testing.T, text, value string) {
		if _, err := ruleyaml.Parse([]byte(text)); err == nil {
			mapFile(t, text, interval(value, 0, 2).with(attribute.String("u", value)), begin("a", 1), instant("i", 1))
		}
	})
}

func TestOnlyARuleThatSpellsAFlagTouchesIt(t *testing.T) {
	m := interval("a", 0, 1).with(attribute.Bool(marker.KeyUnfinished, true), attribute.String("user", "ann"))
	for rule, want := range map[string]string{
		"{drop_fields: '!db.*'}":                     "true",
		"{redact: '*'}":                              "true",
		"{drop_fields: [user, spanmark.unfinished]}": "",
	} {
		span := mapFile(t, "["+rule+"]", m).one(t, "a")
		equal(t, rule, span.Attr(marker.KeyUnfinished), want)
		equal(t, "the user is there", span.Attr("user") == "ann", false)
	}
}
