package bridge

import "github.com/spanmark/spanmark/marker"

// LogLine is the fields of a [Log] marker.
type LogLine struct {
	Level   string `marker:"log.level"`
	Message string `marker:"log.message,label"`
}

// FileOperation is the fields of a [FileIO] marker.
type FileOperation struct {
	// Operation is a word such as "read", "write" or "sync".
	Operation string `marker:"file.operation,label"`
	Path      string `marker:"file.path,label,file-path"`
	Bytes     int64  `marker:"file.bytes,bytes"`
}

// Sample is the fields of a [Counter] marker.
type Sample struct {
	Value float64 `marker:"value,label,graph"`
}

// Marker types that most programs have a use for.
var (
	// Log is a line of a log, on the timeline. For package slog, there is [NewLogHandler].
	Log = Define[LogLine]("log", marker.Log)
	// FileIO is an operation on a file.
	FileIO = Define[FileOperation]("file I/O", marker.IO)
	// Counter is a value that is drawn as a track. Tell counters apart with [Named].
	Counter = Define[Sample]("counter", marker.Other)
)
