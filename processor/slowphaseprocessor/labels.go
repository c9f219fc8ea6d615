package slowphaseprocessor

import (
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
)

const (
	ownBudget     = "(own)"
	otherPhase    = "(other)"
	maxLabelBytes = 128
)

// labels bounds the series of the verdicts' metric. Budgets come from the
// configuration, but phases from senders, so each budget tells apart only the
// first that it meets.
type labels struct {
	config *Config
	mu     sync.Mutex
	// known is by the index of the budget, and then by phase.
	known map[int]map[string]metric.AddOption
}

func newLabels(c *Config) *labels {
	return &labels{config: c, known: map[int]map[string]metric.AddOption{}}
}

func (l *labels) of(v slowphase.Verdict) metric.AddOption {
	phase := strings.ToValidUTF8(v.Phase[:min(len(v.Phase), maxLabelBytes)], "")
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known[v.Budget] == nil {
		l.known[v.Budget] = map[string]metric.AddOption{}
	}
	known := l.known[v.Budget]
	if known[phase] == nil && len(known) >= l.config.MaxPhases {
		phase = otherPhase
	}
	if known[phase] == nil {
		phase = strings.Clone(phase) // It may be part of a tree's memory.
		budget := attribute.String("budget", l.budget(v.Budget))
		known[phase] = metric.WithAttributes(budget, attribute.String("phase", phase))
	}
	return known[phase]
}

func (l *labels) budget(index int) string {
	if index == slowphase.OwnBudget {
		return ownBudget
	}
	b := l.config.Budgets[index]
	if b.Service == "" {
		return b.Name
	}
	return b.Service + ": " + b.Name
}
