package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/termtext"
)

func (a *app) convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert IN... -o OUT",
		Short: "Write inputs as a Firefox Profiler profile or as OTLP",
		Long: `Convert merges its inputs on one timeline and writes them to one file.

The name of OUT chooses the format, unless --to does:

  otlp-json    .jsonl, .ndjson, .otlp.json
  otlp-proto   .binpb, .pb, .proto, .protobuf, .otlp
  gecko        .json, .json.gz or no extension: a profile, gzipped unless the name ends in .json

A further .gz or .zst compresses OTLP. A name such as x.svg is refused.`,
		Example: `  spanmark convert traces.jsonl -o profile.json.gz
  spanmark convert firefox.json.gz server.jfr -o spans.jsonl
  spanmark convert traces/ --slowest 5 --redact 'http.request.header.*' -o slow.json.gz
  spanmark convert jaeger.json --to otlp-json -o - | jq .`,
		Args: needInputs,
	}
	out := a.newOutputs(cmd)
	out.profileFlags(cmd)
	path := cmd.Flags().StringP("output", "o", "", "the `file` to write, or - for standard output")
	to := cmd.Flags().String("to", "", "the `format` to write: "+strings.Join(output.Formats, ", "))
	choices(cmd, "to", output.Formats)

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *path == "" {
			return usagef("name the output with -o FILE, or -o - for standard output")
		}
		kind, err := output.Choose(*path, *to)
		if err != nil {
			return usageError{err}
		}
		if *path == "-" || *path == "/dev/stdout" {
			w := cmd.OutOrStdout()
			if _, ok := terminal(a.stdout); ok {
				if kind.Binary() {
					return usagef("%s is binary and the output is a terminal; name a file with -o", kind.Format)
				}
				w = watched{cmd.Context(), w, func(int) { a.bar.clear() }}
			}
			return out.write(cmd.Context(), w, kind, names)
		}
		if err := out.writeFile(cmd.Context(), *path, kind, names); err != nil {
			return err
		}
		a.say("wrote %s to %s as %s", termtext.Count(out.spans, "span"), *path, kind.Format)
		return nil
	}
	return cmd
}
