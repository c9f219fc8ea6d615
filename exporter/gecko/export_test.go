package gecko

// AsVeryLarge treats any profile as a very large one.
func AsVeryLarge() Option { return func(c *config) { c.maxDetailedSpans, c.maxSteps = -1, 10 } }
