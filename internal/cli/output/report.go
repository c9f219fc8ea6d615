package output

import (
	"fmt"
	"path/filepath"
	"strings"
)

// A ReportFormat is a form in which a report is written.
type ReportFormat string

// The forms of a report. The last two are also the names of their flags.
const (
	Text ReportFormat = "text"
	JSON ReportFormat = "json"
	HTML ReportFormat = "html"
)

var reportFormats = map[string]ReportFormat{".html": HTML, ".htm": HTML, ".json": JSON, ".txt": Text, ".log": Text}

// ChooseReport returns the format of a report for a file name. A format that a flag has
// chosen holds for any name but one that promises the other flag's.
func ChooseReport(name string, chosen ReportFormat) (ReportFormat, error) {
	ext := strings.ToLower(filepath.Ext(name))
	named, known := reportFormats[ext]
	switch {
	case chosen != "" && known && named != Text && named != chosen:
		return "", fmt.Errorf("--%s does not go with a name that ends in %s", chosen, ext)
	case chosen != "":
		return chosen, nil
	case known:
		return named, nil
	case !namesType(ext):
		return Text, nil
	}
	return "", fmt.Errorf("cannot write a report as a %s file; end the name in .html, .json or .txt, "+
		"or choose a format with --html or --json", ext)
}
