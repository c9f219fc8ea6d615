package mapper

import (
	"sort"
	"time"
)

// arrivalTimes say when the markers of a stream arrived. Times and numbers both rise.
type arrivalTimes []moment

// A moment is the time by which the markers up to a number had arrived.
type moment struct {
	time   time.Time
	number int64
}

// note says that the markers up to a number have arrived. They join the last moment
// if that is no older than precision.
func (a *arrivalTimes) note(number int64, now time.Time, precision time.Duration) {
	moments := *a
	if n := len(moments); n > 0 && now.Sub(moments[n-1].time) <= precision {
		moments[n-1].number = number
		return
	}
	*a = append(*a, moment{now, number})
}

// lastBy returns the number of the last marker that had arrived by t, or zero.
func (a arrivalTimes) lastBy(t time.Time) int64 {
	later := sort.Search(len(a), func(i int) bool { return a[i].time.After(t) })
	if later == 0 {
		return 0
	}
	return a[later-1].number
}

// lastWith returns the number of the last marker that arrived at the same moment as a given one.
func (a arrivalTimes) lastWith(number int64) int64 {
	i := sort.Search(len(a), func(i int) bool { return a[i].number >= number })
	return a[i].number
}

// mergeUpTo makes one moment of those up to a marker number, which need no longer be told apart.
func (a *arrivalTimes) mergeUpTo(number int64) {
	moments := *a
	for len(moments) > 1 && moments[1].number <= number {
		moments[1].time = moments[0].time
		moments = moments[1:]
	}
	*a = moments
}
