//go:generate mdatagen metadata.yaml

// Package keepprocessor is the Collector processor "keep". It does for programs on any SDK
// what flight mode does in a recorder: it passes a head sample on, holds all other spans,
// and passes those on too if their trace turns out to matter.
//
//	request ─▶ triage ─▶ the head sample, and what a recorder has decided ─▶ next consumer
//	             │                                                               ▲
//	             └─▶ judge ─▶ keeper ─▶ kept spans ─▶ packer ─▶ parcels ─▶ tenant
//	                          ▲  ▲ │
//	                    notices  │ ▼
//	                             hold
//
// The hold is a ring, which overwrites its oldest spans. A span leaves it in the step that
// keeps its trace, so no kept span is ever overwritten. Parcels wait in memory until the
// next consumer takes them, and senders are pushed back while too many do. With the setting
// directory, the ring and each parcel are files in a folder.
package keepprocessor
