package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
)

// A printer is a reply that looks different to a person than to an assistant.
type printer interface{ print() }

// A finisher is a reply that gives the command line its exit status.
type finisher interface{ status() exitStatus }

// show prints a reply, and returns its exit status.
func show(r reply, asJSON bool) error {
	p, special := r.(printer)
	switch {
	case r == nil:
	case asJSON:
		fmt.Printf("%s\n", compactJSON(r))
	case special:
		p.print()
	default:
		fmt.Println(r.text())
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
			fmt.Fprintln(os.Stderr, "tmux-mcp:", text)
		}
	}
}

func printLines(text string) {
	if text != "" {
		fmt.Println(text)
	}
}

func (m message) status() exitStatus { return failedIf(m.failed) }
func (e excerpt) print()             { printLines(e.Output) }
func (s *search) status() exitStatus { return failedIf(len(s.hits) == 0) }

func (s *search) print() {
	if len(s.hits) > 0 {
		fmt.Println(s.text())
	}
}

func (r *reading) print() {
	printLines(r.Output)
	remark(r.Gap, map[string]string{"timeout": "timed out", "dead": "the pane is dead"}[r.Status])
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

func (r *commandResult) print() { remark(r.Gap, r.Note) } // the output has been streamed

func (r *commandResult) status() exitStatus {
	switch {
	case r.ExitCode != nil:
		return exitStatus(*r.ExitCode)
	case r.timedOut:
		return exitTimeout
	}
	return failedIf(r.Status == "error")
}

func (r record[T]) print() {
	rows := reflect.ValueOf(r.value)
	if rows.Kind() != reflect.Slice {
		rows = reflect.ValueOf([]T{r.value})
	}
	printTable(rows)
}

// printTable prints a slice of records in columns, leaving out the optional
// fields that none has. Lists of records within them follow as more tables.
func printTable(rows reflect.Value) {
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
		if f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct {
			all := reflect.Zero(f.Type)
			for _, v := range values {
				all = reflect.AppendSlice(all, v)
			}
			within = append(within, all)
		} else if option == "" || slices.ContainsFunc(values, func(v reflect.Value) bool { return !v.IsZero() }) {
			table[0] = append(table[0], strings.ToUpper(param{name: name}.flagName()))
			for i, v := range values {
				table[i+1] = append(table[i+1], cellText(v))
			}
		}
	}
	fmt.Print(alignColumns(table))
	for _, rows := range within {
		if rows.Len() > 0 {
			fmt.Println()
			printTable(rows)
		}
	}
}

func cellText(v reflect.Value) string {
	var text string
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Invalid:
	case reflect.Bool:
		text = map[bool]string{true: "yes", false: "no"}[v.Bool()]
	case reflect.String:
		text = v.String()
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

// A stdout calls gone when nobody reads it any more.
type stdout struct{ gone func() }

func (s stdout) Write(data []byte) (int, error) {
	n, err := os.Stdout.Write(data)
	if err != nil {
		s.gone()
	}
	return n, err
}

// fail reports err to the person, and returns status unless err is bad usage.
func fail(err error, status exitStatus) exitStatus {
	fmt.Fprintln(os.Stderr, "Error:", err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return status
}
