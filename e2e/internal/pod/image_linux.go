package pod

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// An Image is the files of a container image in a folder, and its settings.
type Image struct {
	Root string
	// Builder is the image in which the program was built.
	Builder         string
	Entrypoint, Cmd []string
	Env             []string
	WorkDir         string
}

// ImageOf returns an image with one program, at path.
func ImageOf(tb testing.TB, program, path string) *Image {
	tb.Helper()
	image := &Image{Root: openFolder(tb)}
	copyAll(tb, program, filepath.Join(image.Root, path))
	return image
}

// Build follows a Dockerfile without an engine. It knows a first stage that builds the
// repository into /out, for which this machine stands in, and a last stage from scratch.
func Build(tb testing.TB, dockerfile string) *Image {
	tb.Helper()
	text, err := os.ReadFile(dockerfile)
	check(tb, err)
	b := builder{tb: tb, image: &Image{Root: openFolder(tb)}, out: tb.TempDir() + "/"}
	for line := range strings.Lines(string(text)) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if instruction != "" && instruction != "#" {
			b.follow(instruction, rest)
		}
	}
	return b.image
}

type builder struct {
	tb    testing.TB
	image *Image
	// out stands for /out/ in the first stage.
	out         string
	isLastStage bool
}

func (b *builder) follow(instruction, rest string) {
	b.tb.Helper()
	switch instruction {
	case "FROM":
		b.isLastStage = rest == "scratch"
		if !b.isLastStage {
			b.image.Builder = strings.Fields(rest)[0]
		}
	case "RUN":
		cmd := exec.Command("sh", "-c", strings.ReplaceAll(rest, "/out/", b.out))
		cmd.Dir = testenv.Root()
		cmd.Env = append(cmd.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false") // The image has no .git.
		program.Run(b.tb, cmd)
	case "COPY":
		b.copy(strings.Fields(rest))
	case "WORKDIR":
		b.image.WorkDir = rest
	case "ENV":
		b.image.Env = append(b.image.Env, rest)
	case "ENTRYPOINT":
		check(b.tb, json.Unmarshal([]byte(rest), &b.image.Entrypoint))
	case "CMD":
		check(b.tb, json.Unmarshal([]byte(rest), &b.image.Cmd))
	case "USER", "EXPOSE": // A pod's manifest has its own.
	default:
		b.tb.Fatalf("cannot follow the instruction %s", instruction)
	}
}

func (b *builder) copy(words []string) {
	b.tb.Helper()
	from, to := words[len(words)-2], words[len(words)-1]
	built, isBuilt := strings.CutPrefix(from, "/out/")
	switch {
	case !b.isLastStage: // The first stage runs in the repository itself.
	case words[0] != "--from=build":
		copyAll(b.tb, filepath.Join(testenv.Root(), from), filepath.Join(b.image.Root, to))
	case isBuilt:
		copyAll(b.tb, b.out+built, filepath.Join(b.image.Root, to))
	default:
		b.tb.Logf("Only the image %s has %s.", b.image.Builder, from)
	}
}

// copyAll copies a file or a folder to where every user can read it.
func copyAll(tb testing.TB, from, to string) {
	tb.Helper()
	const script = `umask 022 && mkdir -p "$(dirname "$2")" && cp -R "$1" "$2" && chmod -R a+rX "$2"`
	program.Run(tb, exec.Command("sh", "-c", script, "sh", from, to))
}
