package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spanmark/spanmark/internal/analysis/filter"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/termtext"
)

// readFlags adds the flags that say how to read an input.
func (in *inputs) readFlags(cmd *cobra.Command) {
	opt, flags := &in.options, cmd.Flags()
	opt.Options = format.DefaultOptions()
	opt.MaxItems, opt.MaxSearchTraces = format.DefaultMaxItems, input.DefaultMaxSearchTraces
	opt.MaxMarkers, opt.MaxOpenIntervals = mapper.DefaultFileMarkers, mapper.DefaultFileOpenIntervals

	group(cmd, "Input", func() {
		formats := input.FormatNames()
		flags.Func("from", "read inputs only as this `format`: "+strings.Join(formats, ", "), func(s string) error {
			if !slices.Contains(formats, s) {
				return errors.New("want one of " + strings.Join(formats, ", "))
			}
			opt.From = s
			return nil
		})
		choices(cmd, "from", formats)
		flags.StringArrayVar(&in.ruleFiles, "rules", nil, "add the mapping rules in this YAML `file` (repeatable)")
		flags.BoolVar(&opt.KeepAll, "keep-all", false,
			"keep what the default rules drop or redact, private data included")
		// It is parsed later: an error here would print the value.
		flags.StringArrayVarP(&in.headers, "header", "H", nil,
			"send this `'Name: value'` to the origin of the inputs that are URLs (repeatable)")
		flags.StringVar(&opt.Symbols, "symbols", "", "name XRay functions from this binary or map `file`")
		const startUsage = "when a source without a wall clock began, as an RFC 3339 `time`"
		flags.Func("start", startUsage, func(s string) (err error) {
			if opt.Start, err = time.Parse(time.RFC3339Nano, s); err != nil {
				return errors.New("want a time with its zone, such as 2026-01-31T09:30:00Z")
			}
			return nil
		})
		flags.BoolVar(&in.keepSkew, "no-skew-correction", false,
			"analyse and draw spans at their own times, even if a host's clock is off")
		flags.BoolVar(&in.strict, "strict", false, "exit with 1 if an input is partly damaged")
	})
	group(cmd, "Limit", func() {
		flags.Var(size[int64]{&opt.MaxBytes}, format.SettingMaxBytes, "largest input, after decompression")
		flags.Var(count[int64]{&opt.MaxExpansion}, format.SettingMaxExpansion,
			"most times that decompression may enlarge an input")
		flags.Var(size[int64]{&opt.MaxRecordBytes}, format.SettingMaxRecordBytes, "largest record")
		flags.Var(count[int]{&opt.MaxDepth}, format.SettingMaxDepth, "deepest nesting")
		flags.Var(count[int]{&opt.MaxItems}, format.SettingMaxItems,
			"most attributes, events, links and values in one record, and most empty ones in an input")
		flags.Var(count[int]{&opt.MaxMarkers}, "max-markers", "most markers held from one input")
		flags.Var(count[int]{&opt.MaxOpenIntervals}, "max-open-intervals", "most starts that wait for their end")
		flags.Var(count[int]{&opt.MaxSearchTraces}, format.SettingMaxSearchTraces,
			"most traces fetched for one Tempo search")
	})
}

func (in *inputs) filterFlags(cmd *cobra.Command) {
	f, flags := &in.filter, cmd.Flags()
	moment := func(t *filter.Time) func(string) error {
		return func(s string) (err error) {
			*t, err = filter.ParseTime(s)
			return err
		}
	}
	group(cmd, "Filter", func() {
		flags.Func("trace", "keep the trace whose `id` starts like this (repeatable)", func(s string) error {
			id, err := filter.ParseID(s)
			f.IDs = append(f.IDs, id)
			return err
		})
		flags.StringArrayVar(&f.Services, "service", nil,
			"keep traces that pass through the service of this `name` (repeatable)")
		flags.Func("since",
			"keep traces that run at or after this `time`: RFC 3339, 2s from the start, or -2s from the end",
			moment(&f.Since))
		flags.Func("until", "keep traces that run at or before this `time`", moment(&f.Until))
		flags.Var(duration{&f.MinDuration}, "min-duration", "keep traces that last at least this long, such as 250ms")
		flags.Func("max-duration", "keep traces that last at most this `duration`", func(s string) error {
			if err := (duration{&f.MaxDuration}).Set(s); err != nil || f.MaxDuration > 0 {
				return err
			}
			return errors.New("want a length of time above zero")
		})
		flags.Func("span", "keep traces with a span of this `name` or id; * matches any text (repeatable)", f.Spans.Add)
		const whereUsage = "keep traces with such an attribute on a span, event or resource; " +
			"in `KEY=VALUE`, * matches any text, ! excludes, and >=500 compares (repeatable)"
		flags.Func("where", whereUsage, func(s string) error {
			condition, err := filter.ParseCondition(s)
			f.Where = append(f.Where, condition)
			return err
		})
		flags.BoolVar(&f.Errors, "errors", false, "keep traces in which a span failed; failed requests rank first")
		flags.Var(count[int]{&f.Slowest}, "slowest", "keep the n longest of the traces that are left")
	})
}

// choices makes the shell complete a flag from a fixed list.
func choices(cmd *cobra.Command, flag string, values []string) {
	complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

const groupKey = "group"

// group puts the flags that add defines under their own heading in the help.
func group(cmd *cobra.Command, heading string, add func()) {
	had := map[*pflag.Flag]bool{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) { had[f] = true })
	add()
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !had[f] {
			f.Annotations = map[string][]string{groupKey: {heading + " flags"}}
		}
	})
	cmd.SetUsageFunc(groupedUsage)
}

func groupedUsage(cmd *cobra.Command) error {
	const width = 100
	var b strings.Builder
	fmt.Fprintf(&b, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	for _, heading := range []string{"Flags", "Slow phase flags", "Filter flags", "Input flags", "Limit flags"} {
		var flags pflag.FlagSet
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if append(f.Annotations[groupKey], "Flags")[0] == heading {
				flags.AddFlag(f)
			}
		})
		if flags.HasFlags() {
			fmt.Fprintf(&b, "\n%s:\n%s", heading, flags.FlagUsagesWrapped(width))
		}
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), b.String())
	return err
}

// A count is a flag that takes a positive number.
type count[N int | int64] struct{ n *N }

func (c count[N]) Type() string   { return "n" }
func (c count[N]) String() string { return strconv.FormatInt(int64(*c.n), 10) }

func (c count[N]) Set(s string) error {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil || n < 1 {
		return errors.New("want a whole number above zero")
	}
	*c.n = N(n)
	return nil
}

// A bounded is a flag that takes a number from least to most.
type bounded struct {
	count[int]
	least, most int
}

func (b bounded) Set(s string) error {
	if err := b.count.Set(s); err != nil || *b.n < b.least || *b.n > b.most {
		return fmt.Errorf("want a whole number from %d to %d", b.least, b.most)
	}
	return nil
}

// A duration is a flag that takes a length of time, which is never negative.
type duration struct{ d *time.Duration }

func (duration) Type() string { return "duration" }

func (d duration) String() string {
	if *d.d == 0 {
		return "0" // The help then shows no default.
	}
	return d.d.String()
}

func (d duration) Set(s string) (err error) {
	if *d.d, err = time.ParseDuration(s); err != nil || *d.d < 0 {
		return errors.New("want a length of time with its unit, such as 250ms or 2s")
	}
	return nil
}

// A size is a flag that takes a positive number of bytes, with a unit or not.
type size[N int | int64] struct{ n *N }

func (size[N]) Type() string { return "size" }

func (z size[N]) String() string { return termtext.ExactSize(int64(*z.n)) }

func (z size[N]) Set(s string) error {
	n, err := termtext.ParseSize(s)
	if err == nil {
		*z.n = N(n)
	}
	return err
}
