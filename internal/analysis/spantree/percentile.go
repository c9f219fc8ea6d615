package spantree

// Percentile goes by nearest rank, so it is one of the sorted items. There must be at least one.
func Percentile[T any](sorted []T, percent int) T {
	return sorted[max((len(sorted)*percent+99)/100, 1)-1]
}
