package main

// How the command line prints replies: output on stdout, records as tables, and
// remarks and errors on stderr.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
)

// A printer is a reply that looks different to a person than to an assistant.
type printer interface{ print(out io.Writer) }

// A finisher is a reply that gives the command line its exit status.
type finisher interface{ status() exitStatus }

// show prints a reply, and returns its exit status.
func show(out io.Writer, r reply, asJSON bool) error {
	p, special := r.(printer)
	switch {
	case r == nil:
	case asJSON:
		fmt.Fprintf(out, "%s\n", compactJSON(r))
	case special:
		p.print(out)
	default:
		fmt.Fprintln(out, r.text())
	}
	if f, ok := r.(finisher); ok {
		return f.status()
	}
	return nil
}

// remark tells the person something that is not the output.
func remark(texts ...string) {
	for _, text := range texts {
		if text != "" {
			fmt.Fprintln(os.Stderr, "tmux-mcp:", escaped(text))
		}
	}
}

func printLines(out io.Writer, text string) {
	if text != "" {
		fmt.Fprintln(out, text)
	}
}

func (m message) status() exitStatus { return failedIf(m.failed) }
func (s *search) status() exitStatus { return failedIf(len(s.hits) == 0) }

func (s *search) print(out io.Writer) {
	if len(s.hits) > 0 {
		fmt.Fprintln(out, s.text())
	}
}

func (r *reading) print(out io.Writer) {
	printLines(out, r.Output)
	remark(labelled("pane", r.Pane), labelled("selected:", r.Selected), r.Gap, r.Note)
	remark(map[string]string{"timeout": "timed out", "dead": "the pane is dead"}[r.Status])
}

func (e excerpt) print(out io.Writer) {
	printLines(out, e.Output)
	remark(labelled("pane", e.Pane), labelled("selected:", e.Selected), e.Note)
}

// labelled is nothing if the value is empty.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// printAfter prints a reading that follows one whose last line, open, was
// unfinished, and returns its own such line.
func (r *reading) printAfter(out io.Writer, open string) string {
	remark(r.Gap)
	text, continues := strings.CutPrefix(r.Output, open)
	if !continues {
		text = "\n" + text
	}
	if r.lineEnds > 0 {
		fmt.Fprint(out, text, strings.Repeat("\n", r.lineEnds))
		return ""
	}
	fmt.Fprint(out, text)
	return r.Output[strings.LastIndexByte(r.Output, '\n')+1:]
}

func (r *reading) status() exitStatus {
	if r.Status == "timeout" || r.timedOut {
		return exitTimeout
	}
	return failedIf(r.Status == "dead")
}

func (r *commandResult) print(io.Writer) { remark(r.Gap, r.Note) } // the output has been streamed

func (r *commandResult) status() exitStatus {
	switch {
	case r.ExitCode != nil:
		return exitStatus(*r.ExitCode)
	case r.timedOut:
		return exitTimeout
	}
	return failedIf(r.Status == "error")
}

func (r record[T]) print(out io.Writer) {
	rows := reflect.ValueOf(r.value)
	if rows.Kind() != reflect.Slice {
		rows = reflect.ValueOf([]T{r.value})
	}
	printTable(out, rows)
}

// printTable prints a slice of records in columns, leaving out the optional
// fields that none has. Lists of records within them follow as more tables.
func printTable(out io.Writer, rows reflect.Value) {
	if rows.Len() == 0 {
		return
	}
	table := make([][]string, rows.Len()+1)
	var within []reflect.Value
	for _, f := range reflect.VisibleFields(rows.Type().Elem()) {
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		var values []reflect.Value
		for _, row := range rows.Seq2() {
			values = append(values, row.FieldByIndex(f.Index))
		}
		holdsRecords := f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct
		used := option == "" || slices.ContainsFunc(values, func(v reflect.Value) bool { return !v.IsZero() })
		switch {
		case holdsRecords:
			all := reflect.Zero(f.Type)
			for _, v := range values {
				all = reflect.AppendSlice(all, v)
			}
			within = append(within, all)
		case used:
			table[0] = append(table[0], strings.ToUpper(dashed(name)))
			for i, v := range values {
				table[i+1] = append(table[i+1], cellText(v))
			}
		}
	}
	fmt.Fprint(out, alignColumns(table))
	for _, rows := range within {
		if rows.Len() > 0 {
			fmt.Fprintln(out)
			printTable(out, rows)
		}
	}
}

// cellText writes a value on one line, or - if it has none.
func cellText(v reflect.Value) string {
	var text string
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Bool:
		text = map[bool]string{true: "yes", false: "no"}[v.Bool()]
	case reflect.String:
		text = v.String()
	case reflect.Struct:
		if !v.IsZero() {
			text = strings.NewReplacer(`":`, "=", `"`, "", `{`, "", `}`, "").Replace(string(compactJSON(v.Interface())))
		}
	default:
		text = strings.Trim(string(compactJSON(v.Interface())), `"`)
	}
	return cmp.Or(strings.NewReplacer("\n", " ", "\t", " ").Replace(harmless(text)), "-")
}

// alignColumns is text/tabwriter for text that has wide characters.
func alignColumns(table [][]string) string {
	widths := make([]int, len(table[0]))
	for _, row := range table {
		for i, cell := range row {
			widths[i] = max(widths[i], textWidth(cell))
		}
	}
	var b strings.Builder
	for _, row := range table {
		var padded string
		for i, cell := range row {
			padded += cell + strings.Repeat(" ", widths[i]-textWidth(cell)+2)
		}
		b.WriteString(strings.TrimRight(padded, " ") + "\n")
	}
	return b.String()
}

// A stdout keeps the first error in writing, so that no printer need check for one.
type stdout struct {
	failed context.Context // ends with that error as its cause
	fail   context.CancelCauseFunc
}

func newStdout() *stdout {
	failed, fail := context.WithCancelCause(context.Background())
	return &stdout{failed, fail}
}

func (s *stdout) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil // /dev/full refuses even this
	}
	n, err := os.Stdout.Write(data)
	if err != nil {
		s.fail(err)
	}
	return n, err
}

// lost returns an error if output has been lost. A reader that has had enough, as
// head has, loses nothing.
func (s *stdout) lost() error {
	err := context.Cause(s.failed)
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("cannot write the output: %w", errors.Unwrap(err))
}

// fail reports err to the person, and returns status unless err is bad usage.
func fail(err error, status exitStatus) exitStatus {
	fmt.Fprintln(os.Stderr, "Error:", escaped(err.Error()))
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return status
}
