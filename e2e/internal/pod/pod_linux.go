// Package pod runs the containers of a Kubernetes pod as plain processes. It keeps their
// command lines, environment, users and groups, and gives volumes the modes that the kubelet
// does. There are no mounts, so it moves each path into a folder.
package pod

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// A Pod has the volumes of a manifest, as folders.
type Pod struct {
	tb      testing.TB
	spec    corev1.PodSpec
	volumes string
}

// New makes a pod's volumes. It skips the test unless it runs as root.
func New(tb testing.TB, spec corev1.PodSpec) *Pod {
	tb.Helper()
	if os.Geteuid() != 0 {
		tb.Skip("only root can start processes as the pod's users")
	}
	p := &Pod{tb: tb, spec: spec, volumes: openFolder(tb)}
	for _, volume := range spec.Volumes {
		if volume.EmptyDir == nil {
			tb.Fatalf("the volume %s is no emptyDir", volume.Name)
		}
		path, mode := p.Volume(volume.Name), fs.ModePerm
		check(tb, os.Mkdir(path, mode))
		if group := spec.SecurityContext.FSGroup; group != nil {
			check(tb, os.Chown(path, 0, int(*group)))
			mode |= fs.ModeSetgid
		}
		check(tb, os.Chmod(path, mode))
	}
	return p
}

// Volume returns the folder of a volume.
func (p *Pod) Volume(name string) string { return filepath.Join(p.volumes, name) }

// Command returns the process of a container. Each key of addresses is replaced by its
// value, wherever a variable has it.
func (p *Pod) Command(c corev1.Container, image *Image, addresses map[string]string) *exec.Cmd {
	command, args := c.Command, c.Args
	if command == nil {
		command = image.Entrypoint
	}
	if c.Command == nil && args == nil {
		args = image.Cmd
	}
	words := slices.Concat(command, args)
	for i, word := range words {
		words[i] = p.locate(c, image, word)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = filepath.Join(image.Root, image.WorkDir)

	cmd.Env = append([]string{}, image.Env...)
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+p.locate(c, image, variable.Value))
	}
	for old, address := range addresses {
		for i, variable := range cmd.Env {
			cmd.Env[i] = strings.ReplaceAll(variable, old, address)
		}
	}

	user := &syscall.Credential{Uid: uint32(*c.SecurityContext.RunAsUser), Gid: uint32(*c.SecurityContext.RunAsGroup)}
	if group := p.spec.SecurityContext.FSGroup; group != nil {
		user.Groups = []uint32{uint32(*group)}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	return cmd
}

// locate returns where a container's absolute path is on this machine. Other text stays as it is.
func (p *Pod) locate(c corev1.Container, image *Image, text string) string {
	if !filepath.IsAbs(text) {
		return text
	}
	for _, mount := range c.VolumeMounts {
		if below, err := filepath.Rel(mount.MountPath, text); err == nil && filepath.IsLocal(below) {
			return filepath.Join(p.Volume(mount.Name), below)
		}
	}
	return filepath.Join(image.Root, text)
}

// openFolder returns a temporary folder that every user can enter.
func openFolder(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	check(tb, os.Chmod(filepath.Dir(dir), 0o755))
	check(tb, os.Chmod(dir, 0o755))
	return dir
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
