//go:generate mdatagen metadata.yaml

// Package keepserverexporter is the Collector exporter "keep_server". It takes the notices
// that the connector keep_notice makes, and serves them to the recorders and the keep
// processors that poll for them.
//
// The notices of the last minutes lie in one numbered list, the board. A cursor is a place
// in that list, so the server keeps nothing for a client but its open request. With a storage
// extension, an archive has a copy of the board for the next run.
package keepserverexporter
