package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This file removes a worktree and its branch, but only if they hold no work that
// exists nowhere else. Most of it is the search for such work, of which git status
// shows only a part. Ignored files may be work or may be the output of a build, so
// they do not keep a worktree, and go to a trash.

// unsavedWork says what would be lost with the worktree and its branch, or "" if
// nothing would. What cannot be found out counts as work.
func (w *worktree) unsavedWork(ctx context.Context) string {
	work, err := w.findUnsavedWork(ctx)
	if err != nil {
		return unchecked(err)
	}
	return work
}

func unchecked(err error) string {
	return "work that could not be checked (" + clipTo(err.Error(), 300) + ")"
}

func (w *worktree) findUnsavedWork(ctx context.Context) (string, error) {
	repository := git{ctx: ctx, dir: w.Repository}
	base := cmp.Or(repository.commitAt(w.Base), w.Start) // the base may have been deleted or renamed
	if repository.commitAt(w.ref()) != "" {
		unmerged, err := repository.line("rev-list", "--max-count=1", w.ref(), "--not", base, "--")
		if err != nil || unmerged != "" {
			return "commits that are not merged into " + w.baseName(), err
		}
	}
	if !pathExists(w.Path) {
		return "", nil
	}
	changes, err := w.uncommitted(ctx)
	if err != nil || changes.any {
		return "uncommitted changes", err
	}
	if changes.nested != nil {
		return "another repository, " + quoted(changes.nested[0]), nil
	}
	for _, name := range slices.Sorted(maps.Keys(changes.copies)) {
		if now := digestOf(filepath.Join(w.Path, name)); now != "" && now != changes.copies[name] {
			return "changes to the copied file " + quoted(name), nil
		}
	}
	if work, err := w.hiddenWork(ctx); work != "" || err != nil {
		return work, err
	}
	return w.workOffBranch(ctx, base)
}

// An indexEntry is a path that git tracks.
type indexEntry struct {
	path, object string
	submodule    bool
	unwatched    bool // it is marked assume-unchanged or skip-worktree, so git status passes it over
}

func (g git) index() (entries []indexEntry, err error) {
	rows, err := g.list("ls-files", "-z", "-v", "--stage")
	for _, row := range rows {
		about, path, _ := strings.Cut(row, "\t")
		fields := strings.Fields(about)
		tag, mode, object := fields[0], fields[1], fields[2]
		entries = append(entries, indexEntry{path, object, mode == "160000", slices.Contains([]string{"h", "s", "S"}, tag)})
	}
	return entries, err
}

// hiddenWork describes work that no commit of the worktree would take, and that no diff shows, if any.
func (w *worktree) hiddenWork(ctx context.Context) (string, error) {
	if work, err := w.hiddenWorkIn(git{ctx: ctx, dir: w.Path}); work != "" || err != nil {
		return work, err
	}
	return w.submoduleCommits(ctx)
}

// hiddenWorkIn looks in the checkout of the worktree or of one of its submodules.
func (w *worktree) hiddenWorkIn(g git) (string, error) {
	entries, err := g.index()
	if err != nil {
		return "", err
	}
	var unwatched []indexEntry
	for _, e := range entries {
		path := filepath.Join(g.dir, e.path)
		if e.submodule {
			if work, err := w.workInSubmodule(git{ctx: g.ctx, dir: path}); work != "" || err != nil {
				return work, err
			}
		} else if e.unwatched && isPlainFile(path) { // a sparse checkout leaves such files out
			unwatched = append(unwatched, e)
		}
	}
	return changeAmong(g, unwatched)
}

// isPlainFile reports whether path is a regular file, and not a link to one.
func isPlainFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// changeAmong describes the first of some unwatched files that differs from the index, if any.
func changeAmong(g git, files []indexEntry) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	var paths strings.Builder
	for _, file := range files {
		paths.WriteString(quoteForGit(file.path) + "\n")
	}
	g.input = paths.String()
	out, err := g.run("hash-object", "--stdin-paths")
	for i, object := range strings.Fields(out) {
		if object != files[i].object {
			return "changes to " + quoted(files[i].path) + ", which git was told to pass over", nil
		}
	}
	return "", err
}

// workInSubmodule describes the files in a submodule's directory that none of its commits has, if any.
func (w *worktree) workInSubmodule(g git) (string, error) {
	name, _ := within(w.Path, g.dir)
	if !isCheckout(g.dir) {
		if files, _ := os.ReadDir(g.dir); len(files) > 0 {
			return "files in the submodule " + quoted(name) + ", which is not checked out", nil
		}
		return "", nil
	}
	if _, inside := within(w.Path, gitDirOf(g.dir)); inside {
		return "another repository, " + quoted(name), nil
	}
	changes, err := g.run("status", "--porcelain", "--untracked-files=normal", "--ignored", "--ignore-submodules=dirty")
	if changes != "" || err != nil {
		return "uncommitted or ignored files in the submodule " + quoted(name), err
	}
	return w.hiddenWorkIn(g)
}

// modulesDir holds the repositories of the worktree's submodules, which git removes with it.
func (w *worktree) modulesDir() string { return filepath.Join(gitDirOf(w.Path), "modules") }

// submoduleCommits describes a commit that only one of the worktree's submodules has, if any.
func (w *worktree) submoduleCommits(ctx context.Context) (work string, err error) {
	if !pathExists(w.modulesDir()) {
		return "", nil
	}
	err = filepath.WalkDir(w.modulesDir(), func(path string, entry fs.DirEntry, err error) error {
		repository := filepath.Dir(path)
		if err != nil || entry.Name() != "objects" || !isPlainFile(filepath.Join(repository, "HEAD")) {
			return err
		}
		commit, err := git{ctx: ctx, dir: repository}.line("rev-list", "--max-count=1", "--abbrev-commit", "--exclude=refs/tags/*", "--all", "--not", "--remotes")
		if commit != "" {
			name, _ := within(w.modulesDir(), repository)
			work = fmt.Sprintf("the commit %s of the submodule %s, which has not been pushed", commit, quoted(name))
			return fs.SkipAll
		}
		return cmp.Or(err, fs.SkipDir)
	})
	return work, err
}

// workOffBranch describes work that was done in the worktree and is not on its branch, if any.
func (w *worktree) workOffBranch(ctx context.Context, base string) (string, error) {
	inside := git{ctx: ctx, dir: w.Path}
	if ref := inside.currentRef(); ref != w.ref() {
		return "work off the branch, on " + branchName(ref), nil
	}
	stashes, err := inside.run("stash", "list", "--format=%gs")
	if err != nil || strings.Contains(stashes, "n "+w.Branch+": ") { // "On" or "WIP on"
		return "work in git stash", err
	}
	checkouts, err := inside.checkouts()
	if err != nil {
		return "", err
	}
	for _, other := range checkouts {
		if rest, ok := within(w.Path, other.path); ok && rest != "." {
			return "another worktree, " + rest, nil
		}
	}
	stray, err := w.strayCommit(inside, base)
	if stray == "" {
		return "", err
	}
	return "work off the branch, in the commit " + stray, nil
}

// strayCommit returns a commit that was made in the worktree on a detached HEAD or
// another branch, and has not been merged. One that was on the branch, and then
// amended or rebased, is told from those by being in the branch's reflog too.
func (w *worktree) strayCommit(inside git, base string) (string, error) {
	headLog, err := inside.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return "", err
	}
	branchLog, err := inside.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H", w.ref(), "--")
	if err != nil {
		return "", err
	}
	var made []string
	for entry := range strings.Lines(headLog) {
		commit, action, _ := strings.Cut(entry, " ")
		commits := strings.HasPrefix(action, "commit") || strings.HasPrefix(action, "cherry-pick") || strings.HasPrefix(action, "revert")
		if commits && !strings.Contains(branchLog, commit) {
			made = append(made, commit)
		}
	}
	if made == nil {
		return "", nil
	}
	inside.input = strings.Join(made, "\n") + "\n"
	return inside.line("rev-list", "--max-count=1", "--abbrev-commit", "--stdin", "--not", w.ref(), base, "--")
}

// A removal is the outcome of trying to remove a worktree and its branch.
type removal struct {
	kept    string // if they stay, a sentence that says what they hold and where they are
	trashed string // if ignored files were put in the trash, a clause that says which and where
}

// removeIfSaved removes the worktree and its branch, unless they hold work.
func (w *worktree) removeIfSaved(ctx context.Context) removal {
	release, err := w.lockRepository(ctx)
	if err != nil {
		return removal{kept: w.keptFor(unchecked(err))}
	}
	defer release()
	if work := w.unsavedWork(ctx); work != "" {
		return removal{kept: w.keptFor(work)}
	}
	repository := git{ctx: context.WithoutCancel(ctx), dir: w.Repository}
	var r removal
	if !pathExists(w.Path) {
		repository.run("worktree", "remove", w.Path) // git may still list it
	} else if r.trashed, err = w.removeCheckout(repository); err != nil {
		return removal{kept: fmt.Sprintf("its worktree %s and branch %s stay, because %v", w.Path, w.Branch, err)}
	}
	if _, err := repository.run("branch", "-D", w.Branch); err != nil && repository.commitAt(w.ref()) != "" {
		r.kept = fmt.Sprintf("its branch %s stays, because %v", w.Branch, err)
	}
	return r
}

// removeCheckout removes a worktree that has been found to hold no work. If it fails, the files are as they were.
func (w *worktree) removeCheckout(repository git) (trashed string, err error) {
	changes, err := w.uncommitted(repository.ctx)
	if err != nil {
		return "", err
	}
	ignored, err := w.ignoredWorthKeeping(repository.ctx, changes.copies)
	if err != nil {
		return "", err
	}
	remove := []string{"worktree", "remove", w.Path}
	// Unless forced, git checks once more for changes, but also objects to these two, which hold no work.
	if changes.exposedCopies != nil || pathExists(w.modulesDir()) {
		remove = append(remove, "--force")
	}
	trash := filepath.Join(filepath.Dir(w.Path), ".tmux-mcp-trash") // no agent's name has a dot
	emptyTrash(trash)
	bin := filepath.Join(trash, w.Branch+time.Now().Format("-20060102-150405.000"))
	if err = moveAll(ignored, w.Path, bin); err == nil {
		_, err = repository.run(remove...)
	}
	if err != nil {
		if moveAll(ignored, bin, w.Path) == nil {
			os.RemoveAll(bin)
		}
		return "", err
	}
	if ignored == nil {
		return "", nil
	}
	return fmt.Sprintf("; its ignored files (%s) are in %s for %d days", clipTo(harmless(someOf(ignored)), 200), bin, trashDays), nil
}

// ignoredWorthKeeping lists the worktree's ignored files and directories, less the
// copies, of which the person has the originals, and what a tool can make again.
func (w *worktree) ignoredWorthKeeping(ctx context.Context, copies map[string]string) (names []string, err error) {
	entries, err := git{ctx: ctx, dir: w.Path}.list("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
	for _, entry := range entries {
		name, ignored := strings.CutPrefix(entry, "!! ")
		if ignored && !isCache(filepath.Join(w.Path, name)) && !w.holdsOnly(copies, name) {
			names = append(names, filepath.Clean(name))
		}
	}
	return names, err
}

// isCache reports whether path is a directory that a package manager or a compiler fills.
func isCache(path string) bool {
	named := slices.Contains([]string{"node_modules", "__pycache__"}, filepath.Base(path))
	return named || pathExists(filepath.Join(path, "CACHEDIR.TAG")) || pathExists(filepath.Join(path, "pyvenv.cfg"))
}

// holdsOnly reports whether every file at or below name is one of copies.
func (w *worktree) holdsOnly(copies map[string]string, name string) bool {
	only := true
	filepath.WalkDir(filepath.Join(w.Path, name), func(path string, entry fs.DirEntry, err error) error {
		inside, _ := within(w.Path, path)
		if _, copied := copies[inside]; copied || err == nil && entry.IsDir() {
			return nil
		}
		only = false
		return fs.SkipAll
	})
	return only
}

// moveAll moves those of names that from has to the same places in to.
func moveAll(names []string, from, to string) error {
	for _, name := range names {
		if !pathExists(filepath.Join(from, name)) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o700); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

// trashDays is how long ignored files are kept at least. The next removal after that deletes them.
const trashDays = 14

func emptyTrash(trash string) {
	bins, _ := os.ReadDir(trash)
	for _, bin := range bins {
		if info, err := bin.Info(); err == nil && time.Since(info.ModTime()) > trashDays*24*time.Hour {
			os.RemoveAll(filepath.Join(trash, bin.Name()))
		}
	}
}

// keptFor says where some work is.
func (w *worktree) keptFor(work string) string {
	if !pathExists(w.Path) {
		return fmt.Sprintf("its worktree %s has been deleted, and its branch %s stays, as it holds %s", w.Path, w.Branch, work)
	}
	return fmt.Sprintf("its worktree %s and branch %s stay, as they hold %s", w.Path, w.Branch, work)
}
