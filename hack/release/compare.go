package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var host = platform{runtime.GOOS, runtime.GOARCH}

// compare fails if something that worked with the older source tree cannot work with the newer.
func compare(ctx context.Context, older, newer string, log io.Writer) error {
	work, err := os.MkdirTemp("", "capaks-compare-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)

	fmt.Fprintln(log, "Comparing public Go names")
	breaks, err := goBreaks(ctx, older, newer)
	if err != nil {
		return err
	}
	for _, p := range programs {
		switch {
		case !p.existsIn(older):
		case !p.existsIn(newer):
			breaks = append(breaks, p.name+": removed")
		default:
			fmt.Fprintln(log, "Comparing", p.name)
			found, err := programBreaks(ctx, p, older, newer, filepath.Join(work, p.name))
			if err != nil {
				return err
			}
			breaks = append(breaks, found...)
		}
	}
	if len(breaks) > 0 {
		slices.Sort(breaks)
		return fmt.Errorf("these changes break the promises in docs/releasing.md:\n  %s", strings.Join(breaks, "\n  "))
	}
	fmt.Fprintln(log, "No CRD field, template, command, flag or public Go name is lost.")
	return nil
}

// programBreaks builds a program from both source trees, and compares their command lines and their clusterctl repositories.
func programBreaks(ctx context.Context, p program, older, newer, work string) ([]string, error) {
	var binaries, repositories [2]string
	for i, source := range []string{older, newer} {
		folder := filepath.Join(work, fmt.Sprint(i))
		binaries[i] = filepath.Join(folder, p.name)
		repositories[i] = filepath.Join(folder, "repository")
		if err := p.compile(ctx, source, host, "v0.0.0", binaries[i]); err != nil {
			return nil, err
		}
		if p.hasImage() {
			if err := p.writeManifests(ctx, source, "localhost/"+p.name+":dev", repositories[i]); err != nil {
				return nil, err
			}
		}
	}
	breaks, err := commandBreaks(ctx, binaries[0], binaries[1], nil)
	if err != nil || !p.hasImage() {
		return breaks, err
	}
	more, err := repositoryBreaks(repositories[0], repositories[1])
	return append(breaks, more...), err
}
