package marker_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/marker"
)

func ExampleCategory_SetEnabled() {
	payments := marker.NewCategory("Payments")
	refunds := payments.Sub("Refunds")
	payments.SetEnabled(false)
	fmt.Println(refunds.Names())
	fmt.Println(refunds.Enabled(), marker.Database.Enabled())
	// Output:
	// Payments Refunds
	// false true
}

func ExampleEntity_AppendAttributes() {
	loader := marker.Entity{ID: 7, Type: "URLClassLoader", Parent: 2}
	for _, kv := range loader.AppendAttributes(nil, "loader") {
		fmt.Println(kv.Key, kv.Value)
	}
	// Output:
	// loader.id 7
	// loader.type URLClassLoader
	// loader.parent.id 2
}

func TestAStackSurvivesItsText(t *testing.T) {
	stack := marker.Stack{
		{Function: "main.inner", File: `C:\src\a b.go`, Line: 12},
		{Function: "native"},
		{Function: "main.main", File: "main.go"},
	}
	if want := "main.inner\n\tC:\\src\\a b.go:12\nnative\nmain.main\n\tmain.go:0"; stack.String() != want {
		t.Errorf("got %q, want %q", stack.String(), want)
	}
	if diff := cmp.Diff(stack, marker.ParseStack(stack.String())); diff != "" {
		t.Error(diff)
	}
}

func TestEachLineOfAForeignStackIsAFrame(t *testing.T) {
	want := marker.Stack{{Function: "java.io.IOException"}, {Function: "at Shop.pay(Shop.java:7)"}}
	if diff := cmp.Diff(want, marker.ParseStack("java.io.IOException\r\n\tat Shop.pay(Shop.java:7)\r\n")); diff != "" {
		t.Error(diff)
	}
}

func TestACategoryIsFoundByItsName(t *testing.T) {
	if marker.NewCategory("Database") != marker.Database || marker.IO.Sub("a").Sub("b") != marker.IO.Sub("b") {
		t.Error("one name gave two categories")
	}
}
