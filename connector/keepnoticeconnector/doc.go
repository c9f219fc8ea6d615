//go:generate mdatagen metadata.yaml

// Package keepnoticeconnector is the Collector connector "keep_notice". It looks at passing
// spans, and makes a log record for each trace that a process has kept, or that hung or
// was cut off by a crash. The exporter keep_server tells every process of those.
//
// A request only adds notices to a backlog, and never fails or waits. One goroutine passes
// the backlog on, and tries again for as long as the next consumer refuses it.
package keepnoticeconnector
