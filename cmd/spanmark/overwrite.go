package main

import (
	"io"
	"os"

	"github.com/spanmark/spanmark/internal/cli/htmlpage"
	"github.com/spanmark/spanmark/internal/input"
)

// refuseInput returns an error if the output at path would replace a file that the command reads.
func (in *inputs) refuseInput(path string, names []string) error {
	target, err := os.Stat(path)
	if err != nil || !target.Mode().IsRegular() {
		return nil
	}
	entries, err := input.Expand(names)
	if err != nil {
		return err
	}
	read := append([]string{in.options.Symbols}, in.ruleFiles...)
	// The page of an earlier run may lie in a folder of inputs, and holds no spans.
	isOldPage := isPage(path)
	for _, entry := range entries {
		if !entry.InFolder || !isOldPage {
			read = append(read, entry.Name)
		}
	}
	for _, name := range read {
		if info, err := in.stat(name); err == nil && os.SameFile(info, target) {
			return usagef("%s is both an input and the output", path)
		}
	}
	return nil
}

// stat describes an input, which for - may be a file that the shell has opened.
func (in *inputs) stat(name string) (os.FileInfo, error) {
	if stdin, isFile := in.app.stdin.(*os.File); isFile && name == "-" {
		return stdin.Stat()
	}
	return os.Stat(name)
}

func isPage(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, len(htmlpage.Signature))
	_, err = io.ReadFull(f, head)
	return err == nil && string(head) == htmlpage.Signature
}
