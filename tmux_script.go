package main

import (
	"strconv"
	"strings"
)

// encode writes commands as one line of a tmux script.
func encode(cmds ...cmd) string {
	var b strings.Builder
	for i, command := range cmds {
		if i > 0 {
			b.WriteString("; ")
		}
		for _, arg := range command {
			b.WriteByte('"')
			for _, c := range []byte(arg) {
				if c < ' ' || c > '}' || c == '"' || c == '\\' || c == '$' {
					b.Write([]byte{'\\', '0' + c>>6, '0' + c>>3&7, '0' + c&7})
				} else {
					b.WriteByte(c)
				}
			}
			b.WriteString(`" `)
		}
	}
	return b.String()
}

// literal protects text in an argument that tmux expands as a format.
func literal(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); {
		hashes := len(text[i:]) - len(strings.TrimLeft(text[i:], "#"))
		end := i + max(hashes, 1)
		b.WriteString(text[i:end])
		if hashes > 0 && !strings.HasPrefix(text[end:], "[") { // tmux leaves #[ and ##[ alone
			b.WriteString(text[i:end])
		}
		i = end
	}
	return b.String()
}

// A field ties a tmux format to the *string, *int or *bool that receives it.
type field struct {
	format string
	into   any
}

// fielded is a pointer to a record that tmux can fill.
type fielded[T any] interface {
	*T
	fields() []field
}

// separator ends each field. It is random, since names and paths can hold any byte.
func (t *tmux) separator() string { return t.mark[:7] }

// format returns a tmux format for fields, which scan reads back.
func (t *tmux) format(fields []field) string {
	var b strings.Builder
	separator := t.separator()
	b.WriteString(separator + "<")
	for _, f := range fields {
		b.WriteString("#{" + f.format + "}" + separator)
	}
	return b.String()
}

// scan reads every record in out.
func scan[T any, P fielded[T]](t *tmux, out string) []T {
	if t.version.Load() == 304 { // this release alone prints $name as \$name
		out = strings.ReplaceAll(out, `\$`, `$`)
	}
	separator := t.separator()
	rows := strings.Split(out, "\n"+separator+"<")
	records := make([]T, 0, len(rows))
	for i, row := range rows {
		row, found := strings.CutPrefix(row, separator+"<")
		if i == 0 && !found {
			continue
		}
		var r T
		for _, f := range P(&r).fields() {
			var value string
			value, row, _ = strings.Cut(row, separator)
			switch into := f.into.(type) {
			case *string:
				*into = value
			case *int:
				*into, _ = strconv.Atoi(value)
			case *bool:
				*into = value != "" && value != "0"
			}
		}
		records = append(records, r)
	}
	return records
}
