// Package e2e tests spanmark against real programs: Jaeger, the Collector,
// profiler-cli and the tools that write the formats it reads. There is one
// file a topic. The packages under internal start those programs on loopback
// and stop them when a test ends. Run it with "make e2e".
package e2e
