package e2e

import (
	"bytes"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	modzip "golang.org/x/mod/zip"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

const (
	installModule  = "github.com/spanmark/spanmark"
	installVersion = "v0.1.0"
)

func TestInstallsIntoAnEmptyModuleCache(t *testing.T) {
	repository, dependencies := commitTrackedFiles(t), proxyOfDependencies(t)
	for source, env := range map[string][]string{
		"git": {
			"GOPROXY=" + dependencies, "GOPRIVATE=" + installModule, "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url." + fileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + installModule,
		},
		"archive": {"GOPROXY=" + proxyOfArchive(t, repository) + "," + dependencies},
	} {
		t.Run(source+"/command", func(t *testing.T) { installCommand(t, newInstallUser(t, env)) })
		t.Run(source+"/library", func(t *testing.T) { installLibrary(t, newInstallUser(t, env)) })
	}
}

func installCommand(t *testing.T, u installUser) {
	u.run("go", "install", installModule+"/cmd/spanmark@latest")
	spanmark := filepath.Join(u.dir, "spanmark")
	if said := u.run(spanmark, "--version"); !strings.Contains(said, installVersion) {
		t.Errorf("--version says %q, want %s", said, installVersion)
	}

	writeFiles(t, u.dir, map[string]string{"trace.json": `{"resourceSpans":[{"scopeSpans":[{"spans":[{
		"traceId":"5b8efff798038103d269b633813fc60c","spanId":"eee19b7ec3c1b174","name":"checkout",
		"startTimeUnixNano":"1544712660000000000","endTimeUnixNano":"1544712661000000000"}]}]}]}`})
	u.run(spanmark, "convert", "trace.json", "-o", "profile.json.gz")
	if waterfall := u.run(spanmark, "show", "profile.json.gz"); !strings.Contains(waterfall, "checkout") {
		t.Errorf("the profile lacks the span checkout:\n%s", waterfall)
	}
}

func installLibrary(t *testing.T, u installUser) {
	u.run("go", "mod", "init", "shop")
	u.run("go", "get", installModule+"/bridge", installModule+"/exporter/otlphttp")
	if err := os.CopyFS(u.dir, os.DirFS(filepath.Join("testdata", "install"))); err != nil {
		t.Fatal(err)
	}

	b := backend.Start(t)
	u.env = append(u.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+b.URL())
	u.run("go", "run", ".")
	spans := b.Spans()
	if len(spans) != 1 || spans[0].Name() != "checkout" || spans[0].Events().Len() != 1 {
		t.Errorf("the backend has %v, want the span checkout with one event", spans)
	}
}

// An installUser has an empty folder, an empty module cache and no network.
type installUser struct {
	t   *testing.T
	dir string
	env []string
}

func newInstallUser(t *testing.T, source []string) installUser {
	dir := t.TempDir()
	return installUser{t, dir, append([]string{
		"GOBIN=" + dir, "GOMODCACHE=" + t.TempDir(), "GOWORK=off", "GOTOOLCHAIN=local",
		"GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		// With these a build does not depend on where the module cache is, so all
		// users share a build cache, with each other and with the Collector.
		"GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0",
	}, source...)}
}

func (u installUser) run(name string, args ...string) string {
	u.t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = u.dir
	cmd.Env = append(cmd.Environ(), u.env...)
	return program.Run(u.t, cmd).Stdout
}

// commitTrackedFiles returns a new repository whose one commit, tagged as a
// release, holds the tracked files as they are in the working tree.
func commitTrackedFiles(t *testing.T) string {
	repository := t.TempDir()
	git := func(stdin string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Stdin = strings.NewReader(stdin)
		cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		return program.Run(t, cmd).Stdout
	}
	tracked := program.Run(t, exec.Command("git", "-C", testenv.Root(), "ls-files", "-z")).Stdout
	git("", "init", repository)
	git(tracked, "-C", testenv.Root(), "--git-dir", filepath.Join(repository, ".git"),
		"update-index", "--add", "--remove", "-z", "--stdin")
	git("", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Release")
	git("", "-C", repository, "tag", installVersion)
	return repository
}

// proxyOfArchive returns a module proxy that has only the repository's release.
func proxyOfArchive(t *testing.T, repository string) string {
	var archive bytes.Buffer
	release := module.Version{Path: installModule, Version: installVersion}
	if err := modzip.CreateFromVCS(&archive, release, repository, installVersion, ""); err != nil {
		t.Fatal(err)
	}
	goMod := program.Run(t, exec.Command("git", "-C", repository, "show", installVersion+":go.mod")).Stdout
	proxy := t.TempDir()
	writeFiles(t, filepath.Join(proxy, installModule, "@v"), map[string]string{
		"list":                   installVersion + "\n",
		installVersion + ".info": `{"Version":"` + installVersion + `"}`,
		installVersion + ".mod":  goMod,
		installVersion + ".zip":  archive.String(),
	})
	return fileURL(proxy)
}

// proxyOfDependencies returns this machine's module cache as a module proxy,
// once it has all that the root module requires.
func proxyOfDependencies(t *testing.T) string {
	for _, verb := range []string{"graph", "download"} {
		program.Run(t, exec.Command("go", "-C", testenv.Root(), "mod", verb))
	}
	cache := program.Run(t, exec.Command("go", "env", "GOMODCACHE")).Stdout
	return fileURL(filepath.Join(strings.TrimSpace(cache), "cache", "download"))
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
