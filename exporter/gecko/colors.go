package gecko

import (
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/marker"
)

// A categoryIndex gives a span its colour. The viewer keeps it in one byte.
type categoryIndex uint8

const (
	categoryOther categoryIndex = iota
	categorySpans
	categoryEvents
	categoryError
	categoryPartial
	categoryWaiting
	categoryOtherTraces
	categoryGraphs
	categoryNote
	firstNamedCategory

	maxCategories = 255
)

// A markerCategory is a heading of the Marker Chart, which sorts them by name. It
// indexes the same list as a categoryIndex, but need not fit a byte.
type markerCategory uint16

// A color is one colour by its two names: the viewer has a palette for frames
// and another for markers and graphs.
type color struct{ frame, marker string }

// palette lacks red and orange, which have meanings.
var palette = []color{
	{"blue", "blue"}, {"green", "green"}, {"purple", "purple"}, {"yellow", "yellow"},
	{"lightblue", "teal"}, {"magenta", "magenta"}, {"brown", "ink"},
}

type category struct {
	name string
	color
}

type categories struct {
	list  []category
	named map[string]categoryIndex
}

func newCategories() categories {
	return categories{named: map[string]categoryIndex{}, list: []category{
		categoryOther:   {"Other", color{"grey", "grey"}},
		categorySpans:   {"Spans", palette[0]},
		categoryEvents:  {"Their events", palette[0]},
		categoryError:   {"Error", color{"red", "red"}},
		categoryPartial: {"Partly recorded", color{"orange", "orange"}},
		categoryWaiting: {"Waiting", color{"darkgrey", "grey"}},

		categoryOtherTraces: {"Other traces", palette[0]},
		categoryGraphs:      {"Values of graphs", palette[0]},
		categoryNote:        {"(Note)", palette[0]}, // It sorts before the bands.
	}}
}

// of chooses a span's category: by what went wrong with it, or else by its
// marker category, or else by its service.
func (c *categories) of(s spantree.Span) categoryIndex {
	if s.Failed() {
		return categoryError
	}
	name, synthetic := s.Service(), false
	for k, v := range s.Attributes().All() {
		switch k {
		case marker.KeyUnfinished, marker.KeyStartUnknown, marker.KeyIncomplete:
			if v.Bool() {
				return categoryPartial
			}
		case marker.KeySynthetic:
			synthetic = v.Bool()
		case marker.KeyCategory:
			if v.Str() != "" {
				name = v.Str()
			}
		}
	}
	if synthetic {
		return categoryOther
	}
	return c.byName(name)
}

func (c *categories) byName(name string) categoryIndex {
	index, ok := c.named[name]
	if ok || len(c.list) == maxCategories {
		return index
	}
	index = categoryIndex(len(c.list))
	c.named[name] = index
	c.list = append(c.list, category{name, palette[int(index-firstNamedCategory)%len(palette)]})
	return index
}

// addHeading adds a category for markers alone. No frame's category may be added after it.
func (c *categories) addHeading(name string) markerCategory {
	c.list = append(c.list, category{name, palette[0]})
	return markerCategory(len(c.list) - 1)
}

func (c *categories) meta() []geckofile.Category {
	list := make([]geckofile.Category, len(c.list))
	for i, category := range c.list {
		list[i] = geckofile.Category{Name: category.name, Color: category.frame, Subcategories: []string{"Other"}}
	}
	return list
}
