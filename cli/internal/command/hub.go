package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/hub"
)

// hubPrefix marks a model that is to be downloaded. No other name makes the command ask the Hub.
const hubPrefix = "hf:"

// folderOf returns a model's folder, which for hf:OWNER/NAME it first gets from the Hugging Face Hub.
func folderOf(cmd *cobra.Command, model string, options ...hub.Option) (string, error) {
	name, remote := strings.CutPrefix(model, hubPrefix)
	if !remote {
		return model, checkNotOfHub(model)
	}
	var current string
	bar := progressBar(cmd.ErrOrStderr())
	defer bar(1, 1)
	progress := func(file string, done, total int64) {
		if file != current && total >= 1<<20 {
			fmt.Fprintf(cmd.ErrOrStderr(), "tenon: downloading %s of %s, %.1f MB\n", file, name, float64(total)/1e6)
		}
		current = file
		bar(int(100*done/max(total, 1)), 100)
	}
	return hub.Get(cmd.Context(), name, append(options, hub.Progress(progress))...)
}

var hubName = regexp.MustCompile(`^(\w[\w.-]*)/\w[\w.-]*(@\S+)?$`)

// checkNotOfHub explains the prefix to one who names a model as Python's libraries take it.
func checkNotOfHub(model string) error {
	parts := hubName.FindStringSubmatch(model)
	if parts == nil || strings.HasSuffix(model, ".json") || strings.HasSuffix(model, ".onnx") {
		return nil
	}
	if _, err := os.Stat(parts[1]); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s; to download it from the Hugging Face Hub, say %s%[1]s", model, hubPrefix)
	}
	return nil
}
