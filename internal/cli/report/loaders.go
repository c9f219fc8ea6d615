package report

import (
	"cmp"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// The JFR events of classes, and the prefixes of their loaders' attributes.
const (
	typeLoad   = "jdk.ClassLoad"
	typeDefine = "jdk.ClassDefine"
	defining   = "definingClassLoader."
	initiating = "initiatingClassLoader."
)

// A ClassLoader is one instance of a Java class loader.
type ClassLoader struct {
	Service string `json:"service"`
	// ID tells the loaders of one process apart.
	ID       string `json:"id"`
	Name     string `json:"name,omitzero"`
	Type     string `json:"type,omitzero"`
	ParentID string `json:"parent_id,omitzero"`
	// Classes counts the different classes that it defined.
	Classes int `json:"classes"`
	// Delegated counts those that it was asked for, and another loader defined.
	Delegated int `json:"delegated"`
	// LoadTime is that of the classes it defined, less the loads inside those.
	LoadTime time.Duration `json:"load_ns"`
}

type loaderKey struct {
	resource *spantree.Resource
	id       string
}

type loaders struct {
	table rows[loaderKey, ClassLoader]
	seen  map[loaderClass]bool
	// open has the loads above the current span.
	open []openLoad
}

type loaderClass struct {
	count *int
	class string
}

type openLoad struct {
	span   spantree.Span
	loader *ClassLoader
}

func classLoaders(t *spantree.Tree) []ClassLoader {
	l := loaders{seen: map[loaderClass]bool{}}
	for s := range t.Spans() {
		if text(s.Attributes(), marker.KeyType) == typeLoad {
			l.addTime(s, l.addClass(s.Resource(), s.Attributes(), "loadedClass"))
		}
		for e := range s.Events() {
			switch text(e.Attributes, marker.KeyType) {
			case typeDefine:
				l.addClass(s.Resource(), e.Attributes, "definedClass")
			case typeLoad:
				l.addClass(s.Resource(), e.Attributes, "loadedClass")
			}
		}
	}
	for _, loader := range l.table.all {
		loader.LoadTime = max(loader.LoadTime, 0)
	}
	return l.table.ranked(func(a, b *ClassLoader) int {
		return cmp.Or(cmp.Compare(b.LoadTime, a.LoadTime), b.Classes-a.Classes)
	})
}

// addClass returns the defining loader, or nil for a load that failed.
func (l *loaders) addClass(r *spantree.Resource, attributes spantree.Attributes, classKey string) *ClassLoader {
	definer, class := l.loader(r, attributes, defining), text(attributes, classKey)
	if definer == nil {
		return nil
	}
	l.countOnce(&definer.Classes, class)
	if asked := l.loader(r, attributes, initiating); asked != nil && asked != definer {
		l.countOnce(&asked.Delegated, class)
	}
	return definer
}

func (l *loaders) countOnce(count *int, class string) {
	if key := (loaderClass{count, class}); !l.seen[key] {
		l.seen[key] = true
		*count++
	}
}

func (l *loaders) loader(r *spantree.Resource, attributes spantree.Attributes, prefix string) *ClassLoader {
	id := text(attributes, prefix+"id")
	if id == "" {
		return nil
	}
	loader := l.table.at(loaderKey{r, id})
	loader.Service, loader.ID = r.Service, id
	loader.Name = cmp.Or(loader.Name, text(attributes, prefix+"name"))
	loader.Type = cmp.Or(loader.Type, text(attributes, prefix+"type"))
	loader.ParentID = cmp.Or(loader.ParentID, text(attributes, prefix+"parent.id"))
	return loader
}

// addTime moves a load's time from the load around it to its own loader. Other
// work inside a load, such as reading a jar or a failed search, stays part of it.
func (l *loaders) addTime(s spantree.Span, loader *ClassLoader) {
	if loader == nil {
		return
	}
	for len(l.open) > 0 {
		outer := l.open[len(l.open)-1]
		if s.Index() <= outer.span.Index()+outer.span.Descendants() {
			outer.loader.LoadTime -= s.Interval().Clip(outer.span.Interval()).Duration()
			break
		}
		l.open = l.open[:len(l.open)-1]
	}
	loader.LoadTime += s.Duration()
	l.open = append(l.open, openLoad{s, loader})
}
