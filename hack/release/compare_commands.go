package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// helpTimeout bounds one run of a program with --help.
const helpTimeout = time.Minute

// These patterns match the help and the errors of pflag and cobra.
var (
	helpFlag     = regexp.MustCompile(`(?m)^ {2}(?:(-\w), | {4})(--[\w.-]+)`)
	helpCommands = regexp.MustCompile(`(?m)^(?:.*Commands|Aliases):\n((?:  .*\n)+)`)
	unknownFlag  = regexp.MustCompile(`unknown (shorthand )?flag`)
)

// commandBreaks tries each command and flag in the older binary's help on the newer binary. The newer one may hide them, but must
// still accept them.
func commandBreaks(ctx context.Context, older, newer string, path []string) ([]string, error) {
	name := strings.Join(append([]string{filepath.Base(older)}, path...), " ")
	oldHelp, newHelp := help(ctx, older, path), help(ctx, newer, path)
	flags := helpFlags(oldHelp)
	if len(flags) == 0 {
		return nil, fmt.Errorf("%s --help lists no flag:\n%s", name, oldHelp)
	}
	var breaks []string
	listed := helpFlags(newHelp)
	for _, flag := range flags {
		if !slices.Contains(listed, flag) && unknownFlag.MatchString(help(ctx, newer, path, flag+"=0")) {
			breaks = append(breaks, fmt.Sprintf("%s: flag %s: removed", name, flag))
		}
	}
	commands, aliases := helpNames(oldHelp)
	for _, alias := range aliases {
		if len(path) > 0 && alias != path[len(path)-1] && !hasCommand(ctx, newer, path[:len(path)-1], alias) {
			breaks = append(breaks, fmt.Sprintf("%s: alias %s: removed", name, alias))
		}
	}
	for _, sub := range commands {
		if !hasCommand(ctx, newer, path, sub) {
			breaks = append(breaks, fmt.Sprintf("%s: command %s: removed", name, sub))
			continue
		}
		more, err := commandBreaks(ctx, older, newer, append(slices.Clone(path), sub))
		if err != nil {
			return nil, err
		}
		breaks = append(breaks, more...)
	}
	return breaks, nil
}

// hasCommand reports whether a binary has a subcommand. cobra answers an unknown word with an error, or with the parent command's
// help.
func hasCommand(ctx context.Context, binary string, path []string, sub string) bool {
	text := help(ctx, binary, path, sub)
	return !strings.Contains(text, "unknown command") && text != help(ctx, binary, path)
}

// help returns a command's output for --help. It ignores the exit status, which differs among flag libraries.
func help(ctx context.Context, binary string, path []string, more ...string) string {
	ctx, cancel := context.WithTimeout(ctx, helpTimeout)
	defer cancel()
	output, _ := exec.CommandContext(ctx, binary, slices.Concat(path, more, []string{"--help"})...).CombinedOutput()
	return string(output)
}

func helpFlags(text string) []string {
	var flags []string
	for _, match := range helpFlag.FindAllStringSubmatch(text, -1) {
		flags = append(flags, match[1:]...)
	}
	return slices.DeleteFunc(flags, func(flag string) bool { return flag == "" })
}

func helpNames(text string) (commands, aliases []string) {
	for _, section := range helpCommands.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(section[1]) {
			words := strings.Fields(strings.ReplaceAll(line, ",", " "))
			if strings.HasPrefix(section[0], "Aliases") {
				aliases = append(aliases, words...)
			} else if len(words) > 0 {
				commands = append(commands, words[0])
			}
		}
	}
	return commands, aliases
}
