// Package price uses the parts of Go that a splice could upset.
package price

import (
	_ "embed"
	"iter"
	"runtime"
)

//go:embed price.go
var Source string

// Order shows in which order variables were initialised.
var Order string

var _, _ = note("a"), func() int { Order += "b"; return 0 }()

func note(s string) int { Order += s; return 0 }

type List[T any] []T

func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, v := range *l {
			if !yield(v) {
				return
			}
		}
	}
}

func Fib(n int) int {
	if n < 2 {
		return n
	}
	return Fib(n-1) + Fib(n-2)
}

// Safely returns what f panics with.
func Safely(f func()) (p any) {
	defer func() { p = recover() }()
	f()
	return nil
}

// Line returns the file and number of a line of its own.
func Line() (string, int) {
	_, file, line, _ := runtime.Caller(0) // here
	return file, line
}
