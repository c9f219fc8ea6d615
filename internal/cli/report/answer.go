package report

import (
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// This file puts the top of each table into sentences.

// An Answer says in words what failed, or what was slow.
type Answer struct {
	// Headline is the answer in a sentence or two.
	Headline page.Text
	Findings []Finding
}

// A Finding is one sentence of an answer.
type Finding struct {
	Sentence page.Text
	// Question, unless it is zero, is what the clues of Span would explain.
	Question explain.Question
	Span     spantree.Span
}

// mostFindings is how many entries of one table an answer tells of.
const mostFindings = 2

// WhatFailed tells of crashes, errors and unfinished spans. It has no findings if there are none.
func (r *Report) WhatFailed() Answer {
	var findings []Finding
	for _, c := range page.First(r.Crashes, 1) {
		findings = append(findings, r.crashFinding(c))
	}
	for _, s := range page.First(r.Standstills, mostFindings) {
		findings = append(findings, r.standstillFinding(s))
	}
	for i, f := range page.First(r.Failures, mostFindings) {
		finding := Finding{Sentence: r.failureSentence(f), Span: f.example}
		finding.Question.Failed = i == 0
		findings = append(findings, finding)
	}
	if more := len(r.Failures) - mostFindings; more > 0 {
		sentence := page.Dim.Textf("The table of errors has %s.", termtext.Count(more, "more kind"))
		findings = append(findings, Finding{Sentence: sentence})
	}
	return Answer{r.failureHeadline(), append(findings, r.contrastFindings("failed")...)}
}

func (r *Report) failureHeadline() page.Text {
	var failed, unfinished int
	for _, trace := range r.bySlowness[:r.Summary.Traces] {
		if trace.Failed() {
			failed++
		} else if isOpen(trace.Root()) {
			unfinished++
		}
	}
	var headline page.Text
	add := func(style page.Style, sentence string) { headline = append(headline, style.Text(sentence+" ")...) }
	if len(r.Crashes) > 0 {
		add(page.Red, "The program crashed.")
	}
	errors := termtext.Count(r.Summary.Errors, "span")
	switch {
	case failed > 0:
		add(page.Red, r.ofRequests(failed)+" failed.")
	case r.Summary.Errors == 0 || len(r.Crashes) > 0:
	case r.Summary.Traces > 0 && unfinished == 0:
		add(page.Yellow, errors+" failed, but no request did.")
	default:
		add(page.Red, errors+" failed.")
	}
	switch {
	case unfinished > 0:
		add(page.Yellow, r.ofRequests(unfinished)+" did not finish.")
	case r.Summary.Unfinished > 0:
		add(page.Yellow, termtext.Count(r.Summary.Unfinished, "span")+" did not finish.")
	}
	if headline == nil {
		return words("No span failed.")
	}
	return headline
}

// ofRequests begins a sentence on n of the requests.
func (r *Report) ofRequests(n int) string {
	if r.Summary.Traces == 1 {
		return "The request"
	}
	return termtext.Number(n) + " of " + termtext.Count(r.Summary.Traces, "request")
}

func (r *Report) crashFinding(c Crash) Finding {
	sentence := slices.Concat(r.operation(c.Name), words(" crashed"))
	if c.Function != "" {
		sentence = slices.Concat(sentence, words(" in "+c.inWords()))
	}
	sentence = slices.Concat(sentence, words(" with "), page.Red.Text(c.headline()))
	return Finding{Sentence: r.seeTrace(sentence, c.TraceID)}
}

func (r *Report) standstillFinding(s Standstill) Finding {
	count, verb := page.Text(nil), " was "
	if s.Count > 1 {
		count, verb = words(termtext.Number(s.Count)+" spans of "), " were "
	}
	sentence := slices.Concat(count, r.operation(s.Name), words(verb), page.Yellow.Text(s.openFor()))
	if where := s.describe(); where != "" {
		sentence = slices.Concat(sentence, words(": "+where))
	}
	return Finding{Sentence: r.seeTrace(slices.Concat(sentence, words(".")), s.TraceID)}
}

func (r *Report) failureSentence(f Failure) page.Text {
	what := " failed " + times(f.Count)
	switch {
	case f.FailedRequests > 0 && r.Summary.Tracks == 0:
		what += " and made " + termtext.Count(f.FailedRequests, "request") + " fail"
	case f.FailedRequests == 0 && r.Summary.Traces > 0:
		what += " and made no request fail"
	}
	ending := words(".")
	if f.Message != "" {
		ending = slices.Concat(words(": "), page.Red.Text(page.OneLine(f.Message)))
	}
	return r.seeTrace(slices.Concat(r.operation(f.Name), words(what), ending), f.TraceID)
}

// WhatWasSlow tells where the time went: in all, in the slowest trace, and over budget.
func (r *Report) WhatWasSlow() Answer {
	var answer Answer
	if len(r.Operations) > 0 && r.Operations[0].Critical > 0 {
		top := r.Operations[0]
		share := page.Percent(top.CriticalShare)
		answer.Headline = slices.Concat(words(share+" of the time went to "), r.operation(top.Name), words("."))
	}
	for _, trace := range page.First(r.bySlowness, 1) {
		answer.Findings = append(answer.Findings, r.slowestFinding(trace))
	}
	answer.Findings = append(answer.Findings, r.contrastFindings("slowest")...)
	for _, kind := range page.First(r.HotSpots, 1) {
		if finding, isTelling := r.hotSpotFinding(kind); isTelling {
			answer.Findings = append(answer.Findings, finding)
		}
	}
	for _, p := range page.First(r.SlowPhases, 1) {
		sentence := slices.Concat(r.operation(p.Name), words(" was "), page.Yellow.Text("over budget"),
			words(" "+times(p.Count)+" because of "), name(p.Phase), words("."))
		answer.Findings = append(answer.Findings, Finding{Sentence: r.seeTrace(sentence, p.Worst.TraceID)})
	}
	if len(r.Groups) > 0 && r.Groups[0].Value != nil {
		top := r.Groups[0]
		sentence := slices.Concat(words("By "+top.Key+", the most time went to "), name(top.label()[0].String()),
			words(": "+page.Percent(top.InclusiveShare)+"."))
		answer.Findings = append(answer.Findings, Finding{Sentence: sentence})
	}
	if shares := r.largestShares(); shares != nil {
		answer.Findings = append(answer.Findings, Finding{Sentence: shares})
	}
	return answer
}

func (r *Report) slowestFinding(trace spantree.Trace) Finding {
	root := trace.Root()
	subject, verb := "The slowest request, ", ", took "
	switch {
	case root.IsSynthetic():
		subject, verb = "The longest track, ", ", lasted "
	case r.Summary.Traces == 1:
		subject = "The request, "
	}
	if isOpen(root) {
		verb = ", was still open after "
	}
	finding := Finding{}
	sentence := slices.Concat(words(subject), r.operation(nameOf(root)), words(verb),
		page.Bold.Text(page.Duration(trace.Duration())))
	if top, found := explain.Bottleneck(trace); found {
		if trace.Len() > 1 {
			share := page.Percent(page.Share(top.Time, trace.Duration()))
			sentence = slices.Concat(sentence, words(", "+share+" of it in "), name(top.Span.Name()))
		}
		finding.Question.Slow, finding.Span = true, top.Span
	}
	finding.Sentence = r.seeTrace(slices.Concat(sentence, words(".")), traceID(root))
	return finding
}

// largestShares names the operations that follow the headline's, or returns nil.
func (r *Report) largestShares() (sentence page.Text) {
	const leastShare = 0.05
	for i, op := range page.First(r.Operations, 1+mostFindings) {
		if i == 0 || op.CriticalShare < leastShare {
			continue
		}
		share := page.Percent(op.CriticalShare)
		lead := "Of all the time, another " + share + " went to "
		if sentence != nil {
			lead = ", and " + share + " to "
		}
		sentence = slices.Concat(sentence, words(lead), r.operation(op.Name))
	}
	if sentence == nil {
		return nil
	}
	return slices.Concat(sentence, words("."))
}

func words(s string) page.Text { return page.Plain.Text(s) }

// name keeps a name short enough for a sentence.
func name(s string) page.Text {
	const widest = 70
	if s == "" {
		s = `""`
	}
	return page.Bold.Text(s).Cut(widest)
}

// operation names a span, and its service if there are several.
func (r *Report) operation(n Name) page.Text {
	if r.Summary.Services == 1 {
		return name(n.Name)
	}
	return slices.Concat(name(n.Name), words(" in "), name(n.Service))
}

func (r *Report) seeTrace(sentence page.Text, id string) page.Text {
	return slices.Concat(sentence, page.Space(1), r.traceItem(id))
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return termtext.Count(n, "time")
}
