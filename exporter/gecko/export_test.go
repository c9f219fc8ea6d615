package gecko

// WithMergedSamples treats any profile as a very large one.
func WithMergedSamples() Option { return func(c *config) { c.maxDetailedSpans = 0 } }
