package main

// This file reads SGR sequences, which set the colours and attributes of a terminal's text.

import (
	"strconv"
	"strings"
)

// A style is how text looks. Colours are SGR parameters, and bit n of attrs is SGR n.
type style struct {
	fg, bg string
	attrs  uint16
}

// apply changes s as the parameters of an SGR sequence say.
func (s *style) apply(params string) {
	if strings.Trim(params, "0123456789;:") != "" {
		return
	}
	for p := strings.Split(params, ";"); len(p) > 0; {
		first, variant, _ := strings.Cut(p[0], ":")
		n, _ := strconv.Atoi(first)
		used := 1
		if extendedColor := n == 38 || n == 48 || n == 58; extendedColor && variant == "" && len(p) > 1 {
			used = 3 // 38;5;INDEX
			if p[1] == "2" {
				used = 5 // 38;2;RED;GREEN;BLUE
			}
		}
		used = min(used, len(p))
		switch color := strings.Join(p[:used], ";"); {
		case n == 0:
			*s = style{}
		case n == 39:
			s.fg = ""
		case n == 49:
			s.bg = ""
		case n/10 == 3 || n/10 == 9:
			s.fg = color
		case n/10 == 4 || n/10 == 10:
			s.bg = color
		case n < 10 && variant == "":
			s.attrs |= 1 << n
		case n == 4: // curly, dotted and the like
			s.attrs |= 1 << 4
		case n == 22:
			s.attrs &^= 1<<1 | 1<<2
		case 22 < n && n < 30:
			s.attrs &^= 1 << (n - 20)
		}
		p = p[used:]
	}
}

// Attributes, by their SGR numbers.
const (
	sgrBold    = 1
	sgrFaint   = 2
	sgrReverse = 7
)

func (s style) has(attribute int) bool { return s.attrs&(1<<attribute) != 0 }
