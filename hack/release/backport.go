package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
)

var backportCommand = regexp.MustCompile(`^/cherry-pick[ \t]+(release-\d{1,4}\.\d{1,4})[ \t\r]*(\n|$)`)

// backportRequest reads GitHub's event for a comment and prints the branch it asks for, as a step's output.
// Nothing else of the comment leaves this function, not even in an error: a workflow's log can carry commands.
func backportRequest(eventFile string, out io.Writer) error {
	data, err := os.ReadFile(eventFile)
	if err != nil {
		return err
	}
	var event struct {
		Comment struct{ Body string }
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return fmt.Errorf("%s: %w", eventFile, err)
	}
	match := backportCommand.FindStringSubmatch(event.Comment.Body)
	if match == nil {
		return errors.New("the comment's first line must be /cherry-pick release-X.Y, and nothing more")
	}
	_, err = fmt.Fprintf(out, "branch=%s\n", match[1])
	return err
}
