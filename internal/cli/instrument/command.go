package instrument

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Command is a command line of go build, go run or go test.
type Command struct {
	Verb string

	program string
	// chdir is the flag -C, which has to come first.
	chdir []string
	// rest is the arguments after the verb, without -C and -ldflags.
	rest    []string
	ldflags []string
	// listFlags are the flags that change which files make a package.
	listFlags []string
	targets   []string
	counted   bool
	// onlyCompiles is go test's -c.
	onlyCompiles bool
}

var (
	// switches are the go command's flags that take no separate value.
	switches = strings.Fields(`a n race msan asan cover v work x buildvcs json linkshared modcacherw trimpath
		c artifacts benchmem failfast fullpath short`)
	listFlags = strings.Fields("tags mod modfile race msan asan compiler")
)

// Parse reads a command line that starts with "go". It refuses the flags that do
// not go with tracing.
func Parse(args []string) (*Command, error) {
	errUsage := errors.New("after --, give a command that starts with go build, go run or go test")
	// Other releases are installed under names such as go1.26.0.
	if len(args) < 2 || !regexp.MustCompile(`^go(tip|1[.\w]*)?(\.exe)?$`).MatchString(filepath.Base(args[0])) {
		return nil, errUsage
	}
	c := &Command{program: args[0]}
	args = c.takeChdir(args[1:])
	if len(args) == 0 || !slices.Contains([]string{"build", "run", "test"}, args[0]) {
		return nil, errUsage
	}
	c.Verb = args[0]
	return c, c.scan(c.takeChdir(args[1:]))
}

// Runs reports whether the command runs what it builds.
func (c *Command) Runs() bool { return c.Verb != "build" && !c.onlyCompiles }

func (c *Command) takeChdir(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	if name, value, n := cutFlag(args); name == "C" {
		c.chdir = []string{"-C", value}
		return args[n:]
	}
	return args
}

// cutFlag reads the flag that args starts with, and says how many of them it
// takes. The name is empty if the first is no flag.
func cutFlag(args []string) (name, value string, n int) {
	if !strings.HasPrefix(args[0], "-") {
		return "", "", 1
	}
	name, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
	isSwitch := slices.Contains(switches, strings.TrimPrefix(name, "test."))
	if joined || isSwitch || len(args) == 1 {
		return name, value, 1
	}
	// Only a flag such as -ldflags has a value that starts with a dash.
	if strings.HasPrefix(args[1], "-") && !strings.HasSuffix(name, "flags") {
		return name, value, 1
	}
	return name, args[1], 2
}

// scan sorts the arguments, up to those that belong to the program.
func (c *Command) scan(args []string) error {
	for len(args) > 0 && args[0] != "--" {
		name, value, n := cutFlag(args)
		// "go run" takes one package or several Go files. What follows is the program's.
		afterRunTarget := c.Verb == "run" && len(c.targets) > 0
		anotherFile := afterRunTarget && name == "" && isGoFile(c.targets[0]) && isGoFile(args[0])
		if name == "args" || afterRunTarget && !anotherFile {
			break
		}
		switch {
		case name == "":
			c.targets = append(c.targets, args[0])
		case name == "cover" && value != "false",
			name == "covermode", name == "coverpkg", name == "coverprofile", name == "test.coverprofile":
			return fmt.Errorf("-%s cannot be used with instrument, since coverage would drop the tracing; "+
				"measure coverage in a run of its own", name)
		case name == "overlay":
			return errors.New("-overlay cannot be used with instrument, which needs that flag itself")
		case name == "ldflags":
			c.ldflags, args = append(c.ldflags, value), args[n:]
			continue
		case name == "count":
			c.counted = true
		case name == "c":
			c.onlyCompiles = value != "false"
		case slices.Contains(listFlags, name):
			c.listFlags = append(c.listFlags, args[:n]...)
		}
		c.rest, args = append(c.rest, args[:n]...), args[n:]
	}
	c.rest = append(c.rest, args...)
	return nil
}

func isGoFile(arg string) bool { return strings.HasSuffix(arg, ".go") }

func (c *Command) command(ctx context.Context, verb string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, c.program, slices.Concat([]string{verb}, c.chdir, args)...)
}
