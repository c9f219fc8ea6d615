// Package instrument runs the go command so that it compiles function tracing
// into a program, and edits none of the user's files.
//
// [Parse] reads the go command line. [Command.Prepare] asks "go list" for the
// packages, splices calls of package functrace into copies of their files, and
// returns the command with an -overlay that puts the copies in their place.
package instrument

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// autoPackage is what spliced files import.
const autoPackage = "github.com/spanmark/spanmark/bridge/functrace/auto"

// Options say what to trace, and where the recording goes.
type Options struct {
	// Packages are patterns as the go command takes them. With none, the packages
	// of the main modules are traced.
	Packages []string
	// Dir is the folder for recordings. If it is empty, the program chooses.
	Dir       string
	Threshold time.Duration
	// Scratch is a folder for the copies, which must last until the command ends.
	Scratch string
}

// A Build is a go command that is ready to run.
type Build struct {
	*exec.Cmd
	Packages, Functions int
	// Skipped says why chosen packages and files are not traced.
	Skipped []string
}

// Prepare writes the overlay.
func (c *Command) Prepare(ctx context.Context, opt Options) (*Build, error) {
	env, err := c.environment(ctx)
	if err != nil {
		return nil, err
	}
	packages, skipped, err := c.choose(ctx, opt.Packages, env)
	if err != nil {
		return nil, err
	}
	b := &Build{Skipped: skipped}
	overlay, err := b.writeOverlay(packages, opt.Scratch)
	if err != nil {
		return nil, err
	}
	if b.Functions == 0 {
		why := "choose packages that the build uses with --pkg"
		if len(b.Skipped) > 0 {
			why = strings.Join(b.Skipped, "; ")
		}
		return nil, errors.New("no function to trace: " + why)
	}
	link, err := linkerFlags(opt)
	if err != nil {
		return nil, err
	}
	added := []string{"-overlay=" + overlay}
	// Of several -ldflags the last that matches counts, so each needs ours.
	for _, flags := range slices.Concat([]string{""}, env.defaults.ldflags, c.ldflags) {
		added = append(added, "-ldflags="+strings.TrimSpace(flags+" "+link))
	}
	if c.Verb == "test" && !c.counted && !env.defaults.counted {
		added = append(added, "-count=1") // A cached result would leave no recording.
	}
	b.Cmd = c.command(ctx, c.Verb, slices.Concat(added, c.rest)...)
	// The linker has the folder. From the environment, the program's own recorders would take it too.
	b.Env = append(os.Environ(), "SPANMARK_DIR=", "SPANMARK_THRESHOLD="+opt.Threshold.String())
	return b, nil
}

// writeOverlay returns the path of the file that lists the copies.
func (b *Build) writeOverlay(packages []listed, scratch string) (string, error) {
	replace := map[string]string{}
	// A package is listed again with its tests, and its external tests share its folder.
	seen, folders := map[string]bool{}, map[string]bool{}
	for _, p := range packages {
		for _, path := range p.sources() {
			if seen[path] {
				continue
			}
			seen[path] = true
			source, err := os.ReadFile(path)
			if err != nil {
				return "", err
			}
			spliced, functions, err := p.splice(path, source)
			if err != nil {
				b.Skipped = append(b.Skipped, notParsed(path, err))
			}
			if functions == 0 {
				continue
			}
			b.Functions += functions
			folders[p.Dir] = true
			replace[path] = filepath.Join(scratch, strconv.Itoa(len(replace))+"_"+filepath.Base(path))
			if err := os.WriteFile(replace[path], spliced, 0o600); err != nil {
				return "", err
			}
		}
	}
	b.Packages = len(folders)
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}

// notParsed says why a file is left as it is. The compiler may still take it.
func notParsed(path string, err error) string {
	return fmt.Sprintf("%s does not parse as %s, which spanmark was built with (%v): "+
		"if the file is right, install spanmark again with your newer Go", path, runtime.Version(), err)
}

// splice returns the copy of one of the package's files, and how many functions it changed.
func (p listed) splice(path string, source []byte) ([]byte, int, error) {
	if strings.HasSuffix(path, "_test.go") {
		return spliceTests(source)
	}
	return splice(source, p.qualifier())
}

// linkerFlags builds the options in, and lets package auto reach the runtime's
// exit hooks.
func linkerFlags(opt Options) (string, error) {
	// The go command's quotes have no escapes.
	quote := "'"
	if strings.Contains(opt.Dir, quote) {
		quote = `"`
	}
	if strings.Contains(opt.Dir, quote) {
		return "", fmt.Errorf("the folder %s has both kinds of quote in its path; choose another with --dir", opt.Dir)
	}
	return fmt.Sprintf("-checklinkname=0 -X %[1]s.threshold=%[2]dns -X %[3]s%[1]s.dir=%[4]s%[3]s",
		autoPackage, opt.Threshold.Nanoseconds(), quote, opt.Dir), nil
}
