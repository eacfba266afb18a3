package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const asLab = "SANDBOX_TEST_AS_LAB"

func TestMain(m *testing.M) {
	if os.Getenv(asLab) == "" {
		os.Exit(m.Run())
	}
	box, err := sandbox.New()
	if err != nil {
		panic(err)
	}
	cmd := box.Command(context.Background(), "sh", "-c", `trap '' HUP INT TERM; sleep 60 & echo "$0"; wait`, box.Path())
	cmd.Stdout = os.Stdout
	panic(cmd.Run())
}

// The lab's child and grandchild share its standard output, so that ends only when they are both dead.
func TestAKilledLabLeavesNoProcessAndNoFile(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	lab := exec.CommandContext(t.Context(), os.Args[0]) //nolint:gosec // this test, as a lab
	lab.Env, lab.Stdout = append(os.Environ(), asLab+"=1"), writer
	if err := errors.Join(lab.Start(), writer.Close(), reader.SetReadDeadline(time.Now().Add(30*time.Second))); err != nil {
		t.Fatal(err)
	}
	dir, err := bufio.NewReader(reader).ReadString('\n')
	if err := errors.Join(err, lab.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	_ = lab.Wait()
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("a process is still running: %v", err)
	}
	err = sandbox.Eventually(t.Context(), 30*time.Second, func(context.Context) error {
		if _, err := os.Stat(strings.TrimSpace(dir)); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is still there", dir)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
