package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// This file makes agents' git worktrees, with the real git, and copies into them
// the ignored files that .worktreeinclude names.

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
	if isCheckout(w.Path) {
		return nil, fmt.Errorf("the branch %s already exists, in the worktree %s of an earlier agent, so the name is taken; give the agent another name, or merge any work there and run: git worktree remove %s && git branch -d %[1]s",
			branch, w.Path, shellQuote(w.Path))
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

// isGone reports whether neither the worktree nor its branch exists, as after a merge.
func (w *worktree) isGone(ctx context.Context) bool {
	return !isCheckout(w.Path) && git{ctx: ctx, dir: w.Repository}.commitAt(w.ref()) == ""
}
