package price

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAllIsAsWritten(t *testing.T) {
	file, line := Line()
	if dir, _ := os.Getwd(); filepath.Base(file) != "price.go" || filepath.Base(filepath.Dir(file)) != filepath.Base(dir) {
		t.Error("the file is", file)
	}
	if !strings.HasSuffix(strings.Split(Source, "\n")[line-1], "// here") {
		t.Error("the line is", line)
	}
	if Order != "ab" || Fib(10) != 55 || Safely(func() { panic(7) }) != 7 {
		t.Error("a result changed")
	}
	if got := slices.Collect((&List[int]{1, 2}).All()); len(got) != 2 {
		t.Error("collected", got)
	}
}
