package receiptextension_test

import (
	"fmt"

	"github.com/spanmark/spanmark/receiver/recordingreceiver/receiptextension"
)

func ExampleNewFactory() {
	fmt.Println(receiptextension.NewFactory().Type())
	// Output: delivery_receipt
}
