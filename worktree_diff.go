package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// This file finds what an agent has changed in its worktree. The agent may be at
// work there, so nothing here writes to the repository: new files are added to a
// copy of the index.

// uncommittedChanges are what git status finds in a worktree.
type uncommittedChanges struct {
	any           bool              // there is something to commit
	newFiles      bool              // some of it is untracked
	conflicts     []string          // paths that a merge has left unresolved
	nested        []string          // untracked repositories, which a commit cannot hold
	copies        map[string]string // every file that was copied in, with its digest then
	exposedCopies []string          // those that a commit would take, as they are staged or not ignored
}

func (w *worktree) uncommitted(ctx context.Context) (u uncommittedChanges, err error) {
	if err := w.checkPresent(); err != nil {
		return u, err
	}
	if u.copies, err = w.copies(); err != nil {
		return u, err
	}
	entries, err := git{ctx: ctx, dir: w.Path}.list("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	for _, entry := range entries {
		state, path := entry[:2], entry[3:]
		_, copied := u.copies[path]
		switch {
		case strings.Contains(state, "U") || state == "AA" || state == "DD":
			u.any, u.conflicts = true, append(u.conflicts, path)
		case copied && strings.ContainsAny(state, "?A"):
			u.exposedCopies = append(u.exposedCopies, path)
		case strings.HasSuffix(path, "/"):
			u.nested = append(u.nested, path)
		default:
			u.any, u.newFiles = true, u.newFiles || state == "??"
		}
	}
	return u, err
}

// stage returns a git whose index is a copy of the worktree's, kept in dir, with the
// uncommitted changes added. With forReading, the repository gains no object either.
func (w *worktree) stage(ctx context.Context, u uncommittedChanges, dir string, forReading bool) (git, error) {
	index := filepath.Join(dir, "index")
	staged := git{ctx: ctx, dir: w.Path, env: []string{"GIT_INDEX_FILE=" + index}}
	if err := copyIndex(filepath.Join(gitDirOf(w.Path), "index"), index); err != nil {
		return staged, err
	}
	add := []string{"add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"}
	if forReading {
		add = append(add, "--intent-to-add")
		objects := quoteForGit(filepath.Join(commonDirOf(w.Path), "objects"))
		staged.env = append(staged.env, "GIT_OBJECT_DIRECTORY="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects)
	}
	paths := []string{"."}
	for _, path := range slices.Concat(u.nested, u.exposedCopies) {
		paths = append(paths, ":(exclude,literal)"+path)
	}
	adding := staged.reading(paths)
	adding.config = []string{"core.sparseCheckout=false"} // or a new file outside a sparse checkout's directories is an error
	if _, err := adding.run(add...); err != nil || u.exposedCopies == nil {
		return staged, err
	}
	_, err := staged.reading(u.exposedCopies).run("update-index", "--force-remove", "-z", "--stdin")
	return staged, err
}

// copyIndex keeps the file's time, by which git knows which of its entries to distrust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// A fileChange counts the lines that have changed in one file.
type fileChange struct {
	Path    string `json:"path"`
	From    string `json:"from,omitzero"` // its old path, if it has moved
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitzero"`
}

// A worktreeDiff is what has changed in a worktree since its branch left its base.
type worktreeDiff struct {
	Added   int          `json:"added"`
	Removed int          `json:"removed"`
	Files   []fileChange `json:"files"`
	Patch   string       `json:"patch"`
}

// diff compares the files under path, or all of them, with where the branch left its base.
func (w *worktree) diff(ctx context.Context, path string, withPatch bool) (worktreeDiff, error) {
	u, err := w.uncommitted(ctx)
	if err != nil {
		return worktreeDiff{}, err
	}
	inside := git{ctx: ctx, dir: w.Path}
	if u.newFiles || u.exposedCopies != nil {
		dir, err := os.MkdirTemp("", "tmux-mcp-diff")
		if err != nil {
			return worktreeDiff{}, err
		}
		defer os.RemoveAll(dir)
		if inside, err = w.stage(ctx, u, dir, true); err != nil {
			return worktreeDiff{}, err
		}
	}
	// Unlike git diff, diff-index ignores the person's settings for colours, prefixes and other programs.
	inside.config = []string{"core.quotePath=false"}
	args := []string{"diff-index", "--find-renames", "--numstat", "-z", "--ignore-submodules=dirty"}
	if withPatch {
		args = append(args, "--patch")
	}
	since := func(base string) (string, error) {
		return inside.run(slices.Concat(args, []string{"--merge-base", base, "--", ":(literal)" + cmp.Or(path, ".")})...)
	}
	out, err := since(w.Base)
	if err != nil && inside.commitAt(w.Base) == "" { // the base has been deleted or renamed
		out, err = since(w.Start)
	}
	return parseDiff(out), err
}

// caveat says how a diff differs from what a merge would take, or from all the work there is, if it does.
func (w *worktree) caveat(ctx context.Context) string {
	if ref := (git{ctx: ctx, dir: w.Path}).currentRef(); ref != w.ref() {
		return fmt.Sprintf("this is the worktree, which is on %s, and merge-agent takes only the branch %s", branchName(ref), w.Branch)
	}
	if work, err := w.hiddenWork(ctx); work != "" && err == nil {
		return "the worktree also has " + work + "; that is not shown, and would not be merged"
	}
	return ""
}

// parseDiff reads what --numstat -z prints, and the patch that may follow it.
func parseDiff(out string) worktreeDiff {
	d := worktreeDiff{Files: []fileChange{}}
	next := func() (field string) {
		field, out, _ = strings.Cut(out, "\x00")
		return field
	}
	for row := next(); row != ""; row = next() {
		added, rest, _ := strings.Cut(row, "\t")
		removed, path, _ := strings.Cut(rest, "\t")
		file := fileChange{Path: path, Binary: added == "-"}
		file.Added, _ = strconv.Atoi(added)
		file.Removed, _ = strconv.Atoi(removed)
		if path == "" {
			file.From = next()
			file.Path = next()
		}
		d.Added += file.Added
		d.Removed += file.Removed
		d.Files = append(d.Files, file)
	}
	d.Patch = strings.TrimSuffix(out, "\n")
	return d
}

// totals sums the changes up, as in "3 files, +120 -8".
func (d worktreeDiff) totals() string {
	files := fmt.Sprint(len(d.Files), " files")
	if len(d.Files) == 1 {
		files = "1 file"
	}
	return fmt.Sprintf("%s, +%d -%d", files, d.Added, d.Removed)
}

// summary has a line for each file.
func (d worktreeDiff) summary() string {
	plain := func(path string) string {
		if strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			return strconv.Quote(path)
		}
		return path
	}
	var b strings.Builder
	for _, file := range d.Files {
		if file.From != "" {
			b.WriteString(plain(file.From) + " => ")
		}
		if file.Binary {
			fmt.Fprintf(&b, "%s | binary\n", plain(file.Path))
		} else {
			fmt.Fprintf(&b, "%s | +%d -%d\n", plain(file.Path), file.Added, file.Removed)
		}
	}
	return b.String()
}
