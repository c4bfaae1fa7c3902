// Command release builds a release, and holds the checks around one. docs/releasing.md describes its use.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

const usage = `usage:
  release build --source DIR --out DIR --version vX.Y.Z [--registry HOST/PATH] [--platforms OS/ARCH,...] [--provider-only]
  release compare OLD_SOURCE NEW_SOURCE
  release backport-request EVENT_FILE`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	switch {
	case len(args) > 0 && args[0] == "build":
		r, err := parseRelease(args[1:])
		if err != nil {
			return err
		}
		return r.build(ctx, out)
	case len(args) == 3 && args[0] == "compare":
		return compare(ctx, args[1], args[2], out)
	case len(args) == 2 && args[0] == "backport-request":
		return backportRequest(args[1], out)
	}
	return errors.New(usage)
}

func parseRelease(args []string) (*release, error) {
	var r release
	var platforms string
	flags := flag.NewFlagSet("build", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.source, "source", "", "")
	flags.StringVar(&r.out, "out", "", "")
	flags.StringVar(&r.version, "version", "", "")
	flags.StringVar(&r.registry, "registry", "localhost", "")
	flags.StringVar(&platforms, "platforms", "", "")
	flags.BoolVar(&r.providerOnly, "provider-only", false, "")
	if err := flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, usage)
	}
	if r.source == "" || r.out == "" || flags.NArg() > 0 {
		return nil, errors.New(usage)
	}
	var err error
	r.platforms, err = parsePlatforms(platforms)
	return &r, err
}

// command runs a program in a folder, with env added to the caller's environment. An error includes the program's output.
func command(ctx context.Context, dir string, env []string, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, output)
	}
	return nil
}
