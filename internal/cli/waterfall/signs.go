package waterfall

import page "github.com/spanmark/spanmark/internal/cli/termpage"

// Signs are the marks that some charts use, and that a legend must explain.
type Signs struct {
	trouble          trouble
	folded, detached bool
}

// Add adds the signs of another chart.
func (s *Signs) Add(other Signs) {
	s.trouble = s.trouble.plus(other.trouble, 1)
	s.folded = s.folded || other.folded
	s.detached = s.detached || other.detached
}

// Legend returns each sign with its meaning.
func (s *Signs) Legend() (items []page.Text) {
	add := func(used bool, sign page.Text, meaning string) {
		if used {
			items = append(items, explained(sign, meaning))
		}
	}
	add(s.folded, page.Cyan.Text("×n"), "folded")
	add(s.detached, page.Cyan.Text(detachedMark), "not waited for")
	add(s.trouble.failed > 0, page.Red.Text(failedMark), "failed")
	add(s.trouble.unfinished > 0, page.Yellow.Text(unfinishedMark), "unfinished")
	add(s.trouble.slow > 0, page.Yellow.Text(slowMark), "over budget")
	return items
}

func explained(sign page.Text, meaning string) page.Text {
	return append(sign, page.Dim.Text(" "+meaning)...)
}
