package main

import (
	"strconv"
	"strings"
)

type session struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Attached   bool     `json:"attached"`
	Windows    int      `json:"windows"`
	PaneID     string   `json:"paneId,omitzero"`
	WindowList []window `json:"windowList,omitzero"`

	activity int
}

func (s *session) fields() []field {
	return []field{
		{"session_id", &s.ID}, {"session_name", &s.Name}, {"session_attached", &s.Attached},
		{"session_windows", &s.Windows}, {"session_activity", &s.activity},
	}
}

type window struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Active    bool   `json:"active"`
	SessionID string `json:"sessionId"`
	Index     int    `json:"index"`
	Panes     int    `json:"panes"`
	PaneID    string `json:"paneId,omitzero"`
	PaneList  []pane `json:"paneList,omitzero"`
}

func (w *window) fields() []field {
	return []field{
		{"window_id", &w.ID}, {"window_name", &w.Name}, {"window_active", &w.Active},
		{"session_id", &w.SessionID}, {"window_index", &w.Index}, {"window_panes", &w.Panes},
	}
}

type pane struct {
	ID        string `json:"id"`
	WindowID  string `json:"windowId"`
	Active    bool   `json:"active"`
	Title     string `json:"title"`
	Target    string `json:"target"`
	Command   string `json:"command"`
	Directory string `json:"directory"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
	Dead      bool   `json:"dead,omitzero"`
	ExitCode  *int   `json:"exitCode,omitzero"`
	Self      bool   `json:"self,omitzero"`

	sessionID, sessionName string
	windowName, flags      string
	windowIndex, index     string
	pid                    int
	tty, death             string
}

// deathFormat is empty while a pane lives, then "STATUS/SIGNAL/" with one of the two.
const deathFormat = "?pane_dead,#{pane_dead_status}/#{pane_dead_signal}/,"

func (p *pane) fields() []field {
	return []field{
		{"pane_id", &p.ID}, {"window_id", &p.WindowID}, {"pane_active", &p.Active}, {"pane_title", &p.Title},
		{"pane_current_command", &p.Command}, {"pane_current_path", &p.Directory},
		{"pane_width", &p.Width}, {"pane_height", &p.Height}, {deathFormat, &p.death},
		{"session_id", &p.sessionID}, {"session_name", &p.sessionName},
		{"window_name", &p.windowName}, {"window_flags", &p.flags}, {"window_index", &p.windowIndex},
		{"pane_index", &p.index}, {"pane_pid", &p.pid}, {"pane_tty", &p.tty},
	}
}

func (p *pane) inActiveWindow() bool { return strings.Contains(p.flags, "*") }
func (p *pane) inZoomedWindow() bool { return strings.Contains(p.flags, "Z") }

// exitCode reads a value of deathFormat.
func exitCode(death string) *int {
	status, signal, _ := strings.Cut(death, "/")
	if n, err := strconv.Atoi(status); err == nil {
		return &n
	}
	if n, err := strconv.Atoi(strings.TrimSuffix(signal, "/")); err == nil {
		n += 128
		return &n
	}
	return nil
}
