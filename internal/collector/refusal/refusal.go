// Package refusal finds out what a backend objects to when it refuses a batch for good: the
// sender's access, or some of the spans. An answer does not say which spans, so [Narrow]
// offers the batch in ever smaller parts.
package refusal

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// DeniesAccess reports whether an exporter's error is about the credential or the address, which
// the standard exporters call permanent too. otlp_http gives 401, 403 and 404 as gRPC's codes.
func DeniesAccess(err error) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented, codes.NotFound:
		return true
	}
	return false
}

// IsAnswer reports whether an exporter's error is the backend's own answer. After any other
// permanent error the backend may have the spans, and offering their halves would repeat them.
func IsAnswer(err error) bool {
	_, hasStatus := status.FromError(err)
	return err != nil && hasStatus
}

// An Outcome is what became of a part of a batch.
type Outcome int

const (
	// Settled says that the part needs no further offer.
	Settled Outcome = iota
	// Refused says that none of the part was taken, and that some of its spans may be to blame.
	Refused
	// Failed says that the part could not be sent for now, which ends the search.
	Failed
)

// MaxFutileOffers is how many parts may be refused, with none settled, before the
// backend counts as refusing the whole batch.
const MaxFutileOffers = 256

// Narrow offers a batch of so many spans, and then the halves of each part that is refused. It
// returns the spans that were refused, and those that a failure left unsent. One bad span among
// n takes about 2·log2(n) offers, and no batch takes as many as 2n.
func Narrow(spans int, offer func(Range) Outcome) (refused int, unsent []Range) {
	pending := []Range{{From: 0, To: spans}}
	anySettled := false
	for offers := 0; len(pending) > 0; offers++ {
		if offers == MaxFutileOffers && !anySettled {
			return spans, nil
		}
		// The largest parts go first, which finds good spans beside a long run of bad ones.
		// Then the smallest do, which finds good spans among bad ones that are spread evenly.
		next := 0
		if offers >= MaxFutileOffers/2 {
			next = len(pending) - 1
		}
		part := pending[next]
		outcome := offer(part)
		if outcome == Failed {
			return refused, pending
		}
		pending = slices.Delete(pending, next, next+1)
		switch {
		case outcome == Settled:
			anySettled = true
		case part.Len() <= 1:
			refused += part.Len()
		default:
			middle := part.From + part.Len()/2
			pending = append(pending, Range{From: part.From, To: middle}, Range{From: middle, To: part.To})
		}
	}
	return refused, nil
}
