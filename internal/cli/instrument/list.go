package instrument

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// An environment is what "go env" says.
type environment struct {
	GOFLAGS, GOMOD, GOWORK, GOMODCACHE string
	// defaults is GOFLAGS, parsed.
	defaults Command
}

var goflag = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

func (c *Command) environment(ctx context.Context) (env environment, err error) {
	text, err := c.output(ctx, "env", "-json", "GOFLAGS", "GOMOD", "GOWORK", "GOMODCACHE")
	if err != nil {
		return env, err
	}
	if err := json.Unmarshal(text, &env); err != nil {
		return env, fmt.Errorf("go env: %w", err)
	}
	if (env.GOMOD == "" || env.GOMOD == os.DevNull) && (env.GOWORK == "" || env.GOWORK == "off") {
		return env, errors.New("there is no go.mod here; run instrument inside a module, " +
			"or make one with: go mod init NAME && go get " + autoPackage)
	}
	for _, m := range goflag.FindAllStringSubmatch(env.GOFLAGS, -1) {
		if err := env.defaults.scan([]string{m[1] + m[2] + m[3]}); err != nil {
			return env, fmt.Errorf("GOFLAGS: %w", err)
		}
	}
	return env, nil
}

func (c *Command) output(ctx context.Context, verb string, args ...string) ([]byte, error) {
	text, err := c.command(ctx, verb, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("go %s: %s", verb, oneLine(string(exit.Stderr)))
	}
	return text, err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// A listed package is what "go list" says of one.
type listed struct {
	ImportPath, Name, Dir string
	Standard              bool
	GoFiles, CgoFiles     []string
	Module                struct{ Main bool }
	Error                 *struct{ Err string }
}

// path is the import path, without the test that the package was compiled for.
func (p listed) path() string {
	path, _, _ := strings.Cut(p.ImportPath, " [")
	return path
}

// qualifier starts the names of the package's functions, as in a traceback.
func (p listed) qualifier() string {
	if p.Name == "main" {
		return p.Name
	}
	return p.path()
}

// sources leaves out the main that go test generates elsewhere.
func (p listed) sources() (paths []string) {
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		if !filepath.IsAbs(name) {
			paths = append(paths, filepath.Join(p.Dir, name))
		}
	}
	return paths
}

func (c *Command) list(ctx context.Context, args ...string) (packages []listed, err error) {
	const fields = "-json=ImportPath,Name,Dir,Standard,GoFiles,CgoFiles,Module,Error"
	text, err := c.output(ctx, "list", slices.Concat([]string{"-e", fields}, c.listFlags, args)...)
	for d := json.NewDecoder(bytes.NewReader(text)); err == nil && d.More(); {
		var p listed
		err = d.Decode(&p)
		packages = append(packages, p)
	}
	return packages, err
}

// tracerPackages returns the packages that the tracer is made of.
func (c *Command) tracerPackages(ctx context.Context) (map[string]bool, error) {
	packages, err := c.list(ctx, "-deps", autoPackage)
	if err != nil && strings.Contains(err.Error(), "updates to go.mod needed") {
		return nil, notRequired(err.Error())
	}
	paths := map[string]bool{}
	for _, p := range packages {
		if p.Error != nil {
			return nil, notRequired(p.Error.Err)
		}
		paths[p.path()] = true
	}
	return paths, err
}

func notRequired(cause string) error {
	advice := "this module does not require spanmark's tracer yet; run: go get " + autoPackage
	if strings.Contains(cause, "vendor") {
		advice += `; then import it in a file with the line "//go:build tools", and run: go mod vendor`
	}
	return errors.New(advice)
}

// choose returns the packages to trace, and why any others that were asked for
// cannot be.
func (c *Command) choose(
	ctx context.Context, patterns []string, env environment,
) (chosen []listed, skipped []string, err error) {
	tracer, err := c.tracerPackages(ctx)
	if err != nil {
		return nil, nil, err
	}
	wanted, err := c.matches(ctx, patterns)
	if err != nil {
		return nil, nil, err
	}
	used, err := c.list(ctx, slices.Concat([]string{"-deps", fmt.Sprint("-test=", c.Verb == "test")}, c.targets)...)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range used {
		switch own := p.Module.Main || p.path() == "command-line-arguments"; {
		case p.Error != nil && p.Name == "" && len(p.GoFiles) == 0:
			return nil, nil, errors.New(oneLine(p.Error.Err))
		case wanted == nil && (!own || tracer[p.path()]), wanted != nil && !wanted[p.Dir]:
		case p.Standard || tracer[p.path()]:
			skipped = append(skipped, p.path()+" is in the standard library, or the tracer itself uses it")
		case strings.HasPrefix(p.Dir, env.GOMODCACHE+string(filepath.Separator)):
			skipped = append(skipped, p.path()+" is in the module cache, where go replaces no file: "+
				"copy its module, and name the copy with go mod edit -replace")
		default:
			chosen = append(chosen, p)
		}
	}
	slices.Sort(skipped)
	return chosen, slices.Compact(skipped), nil
}

// matches returns the folders of the packages that the patterns name, or nil for
// no patterns.
func (c *Command) matches(ctx context.Context, patterns []string) (map[string]bool, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	packages, err := c.list(ctx, slices.Concat([]string{"-find", "--"}, patterns)...)
	dirs := map[string]bool{}
	for _, p := range packages {
		if p.Error != nil && p.Name == "" {
			return nil, fmt.Errorf("--pkg %s: %s", p.ImportPath, oneLine(p.Error.Err))
		}
		dirs[p.Dir] = true
	}
	return dirs, err
}
