package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This file makes and removes agents' git worktrees, with the real git. One rule
// governs it and the other worktree files: nothing is removed that holds work
// which exists nowhere else.

// A worktree is the checkout that was made for an agent, and its branch.
type worktree struct {
	Path       string `json:"path"`
	Branch     string `json:"branch"`
	Base       string `json:"base"`              // the full name of the ref that it began from, or else a commit
	Start      string `json:"start"`             // the commit that it began from
	Repository string `json:"repository"`        // the main checkout, or the bare repository
	Origin     string `json:"origin"`            // the directory that the agent was asked to work in
	Prepared   bool   `json:"prepared,omitzero"` // its setup has succeeded
}

const branchPrefix = "refs/heads/"

func (w *worktree) ref() string { return branchPrefix + w.Branch }
func (w *worktree) baseName() string {
	return strings.TrimPrefix(strings.TrimPrefix(w.Base, branchPrefix), "refs/remotes/")
}

// check keeps an edited file from passing options to git.
func (w *worktree) check() error {
	if w == nil {
		return nil
	}
	absolute := filepath.IsAbs(w.Path) && filepath.IsAbs(w.Repository) && filepath.IsAbs(w.Origin)
	isRevision := func(text string) bool { return text != "" && text[0] != '-' }
	if !absolute || !isName(w.Branch) || !isRevision(w.Base) || !isRevision(w.Start) {
		return errors.New("a checkout has a malformed path, branch or base")
	}
	return nil
}

// checkPresent must pass before git is run in the worktree. Without its .git, git
// would act on whatever repository is above it.
func (w *worktree) checkPresent() error {
	if isCheckout(w.Path) {
		return nil
	}
	return fmt.Errorf("its worktree %s has been deleted, and is missing; what it committed is on the branch %s, and this makes the worktree again: git -C %s worktree add -f %s %s",
		w.Path, w.Branch, shellQuote(w.Repository), shellQuote(w.Path), w.Branch)
}

// addWorktree makes a worktree at path, of the repository that holds origin, on a new
// branch. If it fails, nothing is left of either.
func addWorktree(ctx context.Context, origin, path, branch, base string) (*worktree, error) {
	origin = resolveExisting(origin)
	source := checkoutAround(origin)
	if source == "" {
		return nil, fmt.Errorf("%s is not a git repository, or in one, so there can be no worktree; give another directory, or leave worktree out", clipTo(origin, 200))
	}
	w := &worktree{Path: resolveExisting(path), Branch: branch, Repository: repositoryOf(source), Origin: origin}
	release, err := w.lockRepository(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	from := git{ctx: ctx, dir: source}
	if w.Base, w.Start, err = from.resolveBase(base); err != nil {
		return nil, err
	}
	if from.commitAt(w.ref()) != "" {
		return nil, fmt.Errorf("the branch %s already exists in %s, so the name is taken; give the agent another name, or merge and delete that branch", branch, w.Repository)
	}
	if pathExists(w.Path) {
		return nil, fmt.Errorf("%s already exists, and was left alone; give the agent another name, or move that away", w.Path)
	}
	if err := makeIgnoredDir(filepath.Dir(w.Path)); err != nil {
		return nil, fmt.Errorf("cannot make a place for the worktree: %w; check --state", err)
	}
	if _, err := from.run("branch", "--no-track", branch, w.Start); err != nil {
		return nil, fmt.Errorf("cannot make the branch %s, whose name may be taken: %w", branch, err)
	}
	if _, err = from.run("worktree", "add", "--quiet", w.Path, branch); err == nil {
		err = w.copyIncluded(from)
	}
	if err == nil {
		err = os.MkdirAll(w.directory(), 0o777) // git keeps no directory that has no tracked file
	}
	if err != nil {
		w.discardUnused()
		return nil, fmt.Errorf("cannot make the worktree, so nothing was changed: %w", err)
	}
	return w, nil
}

// directory returns the place in the worktree that matches its origin.
func (w *worktree) directory() string {
	inside, _ := within(checkoutAround(w.Origin), w.Origin)
	return filepath.Join(w.Path, inside)
}

// makeIgnoredDir makes a directory that no repository around it will show.
func makeIgnoredDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

// resolveBase returns the ref that base names, and its commit. The default is the current branch.
func (g git) resolveBase(base string) (ref, commit string, err error) {
	if _, err := g.run("rev-parse", "--git-dir"); err != nil {
		return "", "", err
	}
	if base == "" {
		if ref = g.currentRef(); ref == "" {
			return "", "", fmt.Errorf("%s is on no branch, as its HEAD is detached; give base", g.dir)
		}
		if commit = g.commitAt(ref); commit == "" {
			return "", "", fmt.Errorf("%s has no commit yet, and a worktree needs one to start from; commit something first", g.dir)
		}
		return ref, commit, nil
	}
	if commit = g.commitAt(branchPrefix + base); commit != "" && g.isRef(branchPrefix+base) {
		return branchPrefix + base, commit, nil
	}
	if commit = g.commitAt(base); commit == "" {
		return "", "", fmt.Errorf("the base %s was not found in %s; give the name of a branch", quoted(base), g.dir)
	}
	ref, _ = g.line("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", base)
	if !strings.HasPrefix(ref, "refs/") {
		ref = commit
	}
	return ref, commit, nil
}

// repositoryPatience is how long a change to a repository waits for another of ours,
// whose hooks may be slow. After that it is an error.
const repositoryPatience = 10 * time.Minute

// lockRepository lets one of our processes at a time change the repository.
func (w *worktree) lockRepository(ctx context.Context) (release func(), err error) {
	f, err := os.Open(commonDirOf(w.Repository))
	if err != nil {
		return nil, fmt.Errorf("cannot open its repository: %w", err)
	}
	if err := lockWithin(ctx, f, repositoryPatience); err != nil {
		return nil, err
	}
	return func() { unlock(f) }, nil
}

// discardUnused removes a worktree and branch in which no agent has run yet.
func (w *worktree) discardUnused() {
	repository := git{ctx: context.Background(), dir: w.Repository}
	repository.run("worktree", "remove", "--force", w.Path)
	repository.run("update-ref", "-d", w.ref(), w.Start)
}

const (
	includeFile = ".worktreeinclude"
	// copiesFile, in the worktree's own git directory, has a digest of each file that was copied.
	copiesFile = "tmux-mcp-copies.json"
)

// A copiedFile is an ignored file that a worktree was given. Path is bytes, as JSON text is only UTF-8.
type copiedFile struct {
	Path   []byte `json:"path"`
	Digest string `json:"digest"`
}

// copyIncluded copies from a checkout the ignored files that its .worktreeinclude names.
func (w *worktree) copyIncluded(from git) error {
	patterns, err := os.ReadFile(filepath.Join(from.dir, includeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if bytes.ContainsAny(bytes.ReplaceAll(patterns, []byte("\r\n"), nil), "\x00\r") { // git would quietly match nothing
		return fmt.Errorf("git cannot read %s in %s; save it as UTF-8, with LF or CRLF line ends", includeFile, from.dir)
	}
	named, err := from.list("ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile)
	if err != nil || len(named) == 0 {
		return err
	}
	for i := range named {
		named[i] = "./" + named[i] // so that a leading : is no pathspec magic
	}
	ignored, err := from.reading(named).list("check-ignore", "-z", "--stdin")
	if err != nil && exitCodeOf(err) != 1 { // which says that none is ignored
		return err
	}
	into, err := os.OpenRoot(w.Path) // a link in the branch must not lead a copy out of the worktree
	if err != nil {
		return err
	}
	defer into.Close()
	var copies []copiedFile
	for _, name := range ignored {
		name = filepath.Clean(name)
		copied, err := copyFile(from.dir, name, into)
		if err != nil {
			return fmt.Errorf("cannot copy %s, which %s names: %w", name, includeFile, err)
		}
		if copied {
			copies = append(copies, copiedFile{[]byte(name), digestOf(filepath.Join(w.Path, name))})
		}
	}
	return os.WriteFile(filepath.Join(gitDirOf(w.Path), copiesFile), compactJSON(copies), 0o600)
}

// copyFile copies a regular file or a link, unless the branch has its own of that name.
func copyFile(root, name string, into *os.Root) (copied bool, err error) {
	path := filepath.Join(root, name)
	info, err := os.Lstat(path)
	if err != nil {
		return false, err
	}
	isLink := info.Mode()&fs.ModeSymlink != 0
	if _, err := into.Lstat(name); err == nil || !isLink && !info.Mode().IsRegular() {
		return false, nil
	}
	if err := into.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return false, err
	}
	if isLink {
		target, err := os.Readlink(path)
		if err != nil {
			return false, err
		}
		if leavesRoot := !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)); leavesRoot && !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		return true, into.Symlink(target, name)
	}
	source, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer source.Close()
	made, err := into.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return false, err
	}
	_, err = io.Copy(made, source)
	return true, errors.Join(err, made.Close())
}

// digestOf sums up a file's contents, or where a link leads. It is empty if there is no such file.
func digestOf(path string) string {
	sum := sha256.New()
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	if !info.Mode().IsRegular() {
		target, _ := os.Readlink(path)
		io.WriteString(sum, "link "+target)
	} else if f, err := os.Open(path); err == nil {
		io.Copy(sum, f)
		f.Close()
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// copies returns the digests of the files that were copied into the worktree, by path.
func (w *worktree) copies() (map[string]string, error) {
	var copies []copiedFile
	data, err := os.ReadFile(filepath.Join(gitDirOf(w.Path), copiesFile))
	if err == nil {
		err = json.Unmarshal(data, &copies)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read which files were copied into %s: %w", w.Path, err)
	}
	digests := map[string]string{}
	for _, c := range copies {
		digests[string(c.Path)] = c.Digest
	}
	return digests, nil
}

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
	if repository.commitAt(w.ref()) != "" {
		unmerged, err := repository.line("rev-list", "--max-count=1", w.ref(), "--not", w.Base, "--")
		if err != nil || unmerged != "" {
			return "commits that are not merged into " + w.baseName(), err
		}
	}
	if !pathExists(w.Path) {
		return "", nil
	}
	changes, err := w.uncommitted(ctx)
	if err != nil || changes.any || changes.nested != nil {
		return "uncommitted changes", err
	}
	for _, name := range slices.Sorted(maps.Keys(changes.copies)) {
		if now := digestOf(filepath.Join(w.Path, name)); now != "" && now != changes.copies[name] {
			return "changes to the copied file " + quoted(name), nil
		}
	}
	return w.workOffBranch(ctx)
}

// workOffBranch describes work that was done in the worktree and is not on its branch, if any.
func (w *worktree) workOffBranch(ctx context.Context) (string, error) {
	inside := git{ctx: ctx, dir: w.Path}
	if ref := inside.currentRef(); ref != w.ref() {
		return "work off the branch, on " + cmp.Or(strings.TrimPrefix(ref, branchPrefix), "a detached HEAD"), nil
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
	stray, err := w.strayCommit(inside)
	if stray == "" {
		return "", err
	}
	return "work off the branch, in the commit " + stray, nil
}

// strayCommit returns a commit that was made in the worktree on a detached HEAD or
// another branch, and has not been merged. One that was on the branch, and then
// amended or rebased, is told from those by being in the branch's reflog too.
func (w *worktree) strayCommit(inside git) (string, error) {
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
	return inside.line("rev-list", "--max-count=1", "--abbrev-commit", "--stdin", "--not", w.ref(), w.Base, "--")
}

// removeIfSaved removes the worktree and its branch, unless they hold work. Then
// it returns a sentence that says what and where that is.
func (w *worktree) removeIfSaved(ctx context.Context) (kept string) {
	release, err := w.lockRepository(ctx)
	if err != nil {
		return w.keptFor(unchecked(err))
	}
	defer release()
	if work := w.unsavedWork(ctx); work != "" {
		return w.keptFor(work)
	}
	repository := git{ctx: context.WithoutCancel(ctx), dir: w.Repository}
	// Without --force, git checks again for itself. It would object to a copy that is not ignored here.
	changes, _ := w.uncommitted(ctx)
	for _, name := range changes.exposedCopies {
		os.Remove(filepath.Join(w.Path, name))
	}
	if _, err := repository.run("worktree", "remove", w.Path); err != nil && pathExists(w.Path) {
		return fmt.Sprintf("its worktree %s and branch %s stay, because %v", w.Path, w.Branch, err)
	}
	if _, err := repository.run("branch", "-D", w.Branch); err != nil && repository.commitAt(w.ref()) != "" {
		return fmt.Sprintf("its branch %s stays, because %v", w.Branch, err)
	}
	return ""
}

func (w *worktree) keptFor(work string) string {
	return fmt.Sprintf("its worktree %s and branch %s stay, as they hold %s", w.Path, w.Branch, work)
}

// isGone reports whether neither the worktree nor its branch exists, as after a merge.
func (w *worktree) isGone(ctx context.Context) bool {
	return !isCheckout(w.Path) && git{ctx: ctx, dir: w.Repository}.commitAt(w.ref()) == ""
}
