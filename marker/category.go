package marker

import (
	"sync"
	"sync/atomic"
)

// A Category groups markers, and switches them on and off for the whole
// process. A subcategory is a Category too. The zero value is [Other].
type Category uint16

// The categories that every program has.
const (
	Other Category = iota
	Database
	Network
	IO
	Cache
	// Queue is for waits. In a recorder, nothing nests in one by its time alone.
	Queue
	Lock
	Log
	GC
	Function
)

// maxCategories bounds categories and subcategories together.
const maxCategories = 1024

type categoryName struct{ name, sub string }

var categories = struct {
	off [maxCategories]atomic.Bool

	sync.RWMutex
	names []categoryName
}{names: []categoryName{
	{name: "Other"}, {name: "Database"}, {name: "Network"}, {name: "IO"}, {name: "Cache"},
	{name: "Queue"}, {name: "Lock"}, {name: "Log"}, {name: "GC"}, {name: "Function"},
}}

// NewCategory returns the category with this name, which it creates if there is
// none. Once a process has 1,024 categories and subcategories, a new name gives
// [Other].
func NewCategory(name string) Category { return findCategory(categoryName{name: name}, Other, false) }

// Sub returns the subcategory of c with this name. A new one is on if c is.
// Past the limit of [NewCategory], it returns c.
func (c Category) Sub(name string) Category {
	return findCategory(categoryName{c.names().name, name}, c, !c.Enabled())
}

func findCategory(want categoryName, fallback Category, off bool) Category {
	categories.Lock()
	defer categories.Unlock()
	for i, have := range categories.names {
		if have == want {
			return Category(i)
		}
	}
	n := len(categories.names)
	if n == maxCategories {
		return fallback
	}
	categories.names = append(categories.names, want)
	categories.off[n].Store(off)
	return Category(n)
}

func (c Category) names() categoryName {
	categories.RLock()
	defer categories.RUnlock()
	if int(c) >= len(categories.names) {
		c = Other
	}
	return categories.names[c]
}

// Names returns the name of the category, and that of the subcategory if c is one.
func (c Category) Names() (category, subcategory string) {
	n := c.names()
	return n.name, n.sub
}

// Enabled reports whether markers of this category are recorded.
func (c Category) Enabled() bool { return !categories.off[c%maxCategories].Load() }

// SetEnabled switches a category with all its subcategories, or one
// subcategory. All are on at first.
func (c Category) SetEnabled(on bool) {
	want := c.names()
	categories.Lock()
	defer categories.Unlock()
	for i, have := range categories.names {
		if have.name == want.name && (want.sub == "" || have.sub == want.sub) {
			categories.off[i].Store(!on)
		}
	}
}
