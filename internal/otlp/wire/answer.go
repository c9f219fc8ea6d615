package wire

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"reflect"
)

// FalseSuccess returns an error for an answer that the official HTTP client
// would take for delivery, or follow to one, though the spans are lost.
func FalseSuccess(resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		// Unlike 307 and 308, these are followed by a GET without a body.
		return fmt.Errorf("%s: following it to %q would drop the spans; if that is the endpoint, name it",
			resp.Status, resp.Header.Get("Location"))
	}
	// A web UI answers any path with its page.
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode < http.StatusMultipleChoices && mediaType == "text/html" && resp.ContentLength != 0 {
		return errors.New("the answer is a web page, so this is no OTLP endpoint; those are usually on port 4318")
	}
	return nil
}

// Rejected tells whether err is an official client's report of a partial
// success and, if so, how many spans the backend rejected. Each client has its
// own internal type for that.
func Rejected(err error) (spans int64, partial bool) {
	var typed interface {
		error
		ErrorType() string
	}
	if !errors.As(err, &typed) {
		return 0, false
	}
	v := reflect.ValueOf(typed)
	if v.Kind() != reflect.Struct {
		return 0, false
	}
	if count := v.FieldByName("RejectedItems"); count.CanInt() {
		return count.Int(), true
	}
	return 0, false
}
