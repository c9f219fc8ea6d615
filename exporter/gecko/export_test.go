package gecko

// AsVeryLarge treats any profile as a very large one.
func AsVeryLarge() Option { return func(c *config) { c.maxDetailedSpans, c.maxSteps = -1, 10 } }

// AsLargeTraces treats every trace as too large to be written more than once.
func AsLargeTraces() Option { return func(c *config) { c.maxRepeated = -1 } }
