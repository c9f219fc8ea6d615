package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	kubejson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/pod"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// shippedPod decodes the manifest as strictly as the API server can: a key that is unknown,
// repeated or in the wrong case is an error.
func shippedPod(t *testing.T) corev1.PodSpec {
	t.Helper()
	text, err := yaml.YAMLToJSONStrict(readFromRepository(t, "deploy/pod.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var manifest corev1.Pod
	if faults, err := kubejson.UnmarshalStrict(text, &manifest); err != nil || len(faults) > 0 {
		t.Fatal(faults, err)
	}
	spec := manifest.Spec
	isPod := manifest.APIVersion == "v1" && manifest.Kind == "Pod"
	if !isPod || len(spec.Containers) != 1 || len(spec.InitContainers) != 1 {
		t.Fatalf("want a v1 Pod with a container and a sidecar, got %+v", manifest)
	}
	return spec
}

func TestThePodHasANativeSidecarWhoseHealthDoesNotTouchTheProgram(t *testing.T) {
	spec := shippedPod(t)
	app, sidecar := spec.Containers[0], spec.InitContainers[0]
	if sidecar.RestartPolicy == nil || *sidecar.RestartPolicy != corev1.ContainerRestartPolicyAlways {
		t.Error("the init container is no native sidecar")
	}
	if *app.SecurityContext.RunAsUser == *sidecar.SecurityContext.RunAsUser {
		t.Error("the containers have one user")
	}
	if sidecar.ReadinessProbe != nil || sidecar.StartupProbe != nil || sidecar.LivenessProbe.TCPSocket == nil {
		t.Fatal("a probe can fail because the backend is down")
	}
	port := sidecar.Ports[0]
	listens := fmt.Sprintf("endpoint: ${env:LISTEN_HOST:-localhost}:%d\n", port.ContainerPort)
	isOpen := strings.Contains(collector.Shipped(t, "sidecar.yaml"), listens)
	if sidecar.LivenessProbe.TCPSocket.Port.StrVal != port.Name || !isOpen {
		t.Errorf("the probe's port is not %+v, or the sidecar does not listen there", port)
	}
	if !strings.Contains(string(readFromRepository(t, "deploy/Dockerfile")), "\nENV LISTEN_HOST=0.0.0.0\n") {
		t.Error("the kubelet cannot reach a port on localhost")
	}
}

// A runningPod is the shipped pod, with the program doomed as the application.
type runningPod struct {
	*pod.Pod
	backend *backend.Backend
	sidecar *collector.Collector
	app     *program.Process
}

// startPod adds changes, given as YAML, to the sidecar's configuration.
func startPod(t *testing.T, spec corev1.PodSpec, image *pod.Image, changes ...string) *runningPod {
	t.Helper()
	p := &runningPod{Pod: pod.New(t, spec), backend: backend.Start(t)}
	addresses := map[string]string{"jaeger:4317": p.backend.GRPC, "jaeger:4318": p.backend.HTTP, "0.0.0.0": "127.0.0.1"}

	sidecar := p.Command(spec.InitContainers[0], image, addresses)
	for _, change := range changes {
		sidecar.Args = append(sidecar.Args, "--config", "yaml:"+change)
	}
	p.sidecar = collector.StartCommand(t, sidecar)

	app := spec.Containers[0]
	appImage := pod.ImageOf(t, program.Build(t, "e2e/internal/doomed"), app.Command[0])
	p.app = program.Start(t, p.Command(app, appImage, addresses))
	p.app.WaitOutput("waiting")
	return p
}

func (p *runningPod) recordings(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(p.Volume("recordings"), "*", "*.spanmark"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func (p *runningPod) checkEverySpanArrivedOnce(t *testing.T) {
	t.Helper()
	want := map[string]int{
		"shop delivered": 50, "shop delivered query": 50, "shop undelivered": 20, "shop undelivered query": 20,
		"shop hung, unfinished": 1, "shop hung query, unfinished": 1,
	}
	if diff := cmp.Diff(want, countSidecarSpans(t, p.backend.Spans())); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
}

func TestThePodRunsAsProcessesFromTheDockerfile(t *testing.T) {
	image := pod.Build(t, filepath.Join(testenv.Root(), "deploy", "Dockerfile"))
	goLine := "\ngo " + strings.TrimPrefix(image.Builder, "golang:") + "."
	if !strings.Contains(string(readFromRepository(t, "cmd/spanmark-collector/go.mod")), goLine) {
		t.Errorf("%s has another Go than the Collector's go.mod", image.Builder)
	}

	t.Run("the default command names a valid configuration", func(t *testing.T) {
		validate := exec.Command(filepath.Join(image.Root, image.Entrypoint[0]), "validate",
			image.Cmd[0], filepath.Join(image.Root, image.Cmd[1]))
		validate.Dir = filepath.Join(image.Root, image.WorkDir)
		program.Run(t, validate)
	})

	t.Run("the pod is deleted as the program crashes", func(t *testing.T) {
		p := startPod(t, shippedPod(t), image)
		waitHealthy(t, p.sidecar)
		p.app.Kill()
		p.sidecar.Stop()
		p.checkEverySpanArrivedOnce(t)

		// The file itself says what was sent, so a sidecar without that state repeats nothing.
		second := collector.Start(t, collector.Shipped(t, "sidecar.yaml", eagerSidecar),
			"RECORDING_DIR="+p.Volume("recordings"), "JAEGER_ENDPOINT="+p.backend.GRPC)
		second.WaitMetric(1, "otelcol_receiver_recording_files_read")
		p.checkEverySpanArrivedOnce(t)

		stranger := exec.Command("cat", p.recordings(t)[0])
		stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 10003, Gid: 10003}}
		if got := program.Try(t, stranger); got.Code == 0 || !strings.Contains(got.Stderr, "Permission denied") {
			t.Errorf("a user outside the group got the exit code %d and %q", got.Code, got.Stderr)
		}
	})

	t.Run("the sidecar deletes the other user's file", func(t *testing.T) {
		p := startPod(t, shippedPod(t), image, eagerSidecar, deleteAfterSend)
		p.app.Kill()
		p.sidecar.WaitMetric(1, "otelcol_receiver_recording_files_read")
		if left := p.recordings(t); len(left) > 0 {
			t.Errorf("%q is left", left)
		}
		p.checkEverySpanArrivedOnce(t)
	})

	t.Run("without fsGroup the health check says why nothing is sent", func(t *testing.T) {
		spec := shippedPod(t)
		spec.SecurityContext.FSGroup = nil
		p := startPod(t, spec, image, eagerSidecar)
		p.app.Kill()
		recording := p.recordings(t)[0]
		for _, step := range []struct {
			cause, path string
			mode        os.FileMode
		}{
			{"shop: permission denied", filepath.Dir(recording), 0o744},
			{"cannot list a folder: stat", filepath.Dir(recording), 0o755},
			{"cannot read a file", recording, 0o644},
		} {
			waitUnhealthy(t, p.sidecar, step.cause)
			if err := os.Chmod(step.path, step.mode); err != nil {
				t.Fatal(err)
			}
		}
		waitHealthy(t, p.sidecar)
		p.checkEverySpanArrivedOnce(t)
	})
}
