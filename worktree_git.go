package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// This file runs git, and finds repositories. Finding one reads git's own files
// and starts no process, since every call needs it for the name of its team.

// pathExists is true unless path is known not to exist.
func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// isCheckout reports whether dir is the root of a git checkout.
func isCheckout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".git"))
	return dir != "" && err == nil
}

// checkoutAround returns the root of the checkout that holds an absolute path, or "".
func checkoutAround(path string) string {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if isCheckout(dir) {
			return dir
		}
	}
	return ""
}

// within returns path relative to dir, if it is dir or lies below it.
func within(dir, path string) (string, bool) {
	rest, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(rest) {
		return "", false
	}
	return rest, true
}

// pathIn reads a file of git's that holds a path after a prefix. It returns "" if there is no such file.
func pathIn(file, prefix string) string {
	data, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	return pathFrom(filepath.Dir(file), strings.TrimPrefix(strings.TrimRight(string(data), "\r\n"), prefix))
}

func pathFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return resolveExisting(path)
}

// gitDirOf returns a checkout's own git directory. That of a bare repository is itself.
func gitDirOf(root string) string {
	if !isCheckout(root) {
		return root
	}
	dotGit := filepath.Join(root, ".git")
	return cmp.Or(pathIn(dotGit, "gitdir: "), dotGit)
}

// commonDirOf returns the git directory that a checkout shares with the other worktrees of its repository.
func commonDirOf(root string) string {
	own := gitDirOf(root)
	return cmp.Or(pathIn(filepath.Join(own, "commondir"), ""), own)
}

var coreWorktree = lazyRegexp(`(?m)^\s*worktree = (.+)$`)

// repositoryOf returns the main checkout of a linked worktree, or its bare
// repository. Any other directory is returned as it is.
func repositoryOf(root string) string {
	common := commonDirOf(root)
	if common == gitDirOf(root) {
		return root
	}
	if parent := filepath.Dir(common); gitDirOf(parent) == common {
		return parent
	}
	config, _ := os.ReadFile(filepath.Join(common, "config"))
	if m := coreWorktree().FindSubmatch(config); m != nil { // as a submodule has
		return pathFrom(common, string(m[1]))
	}
	return common
}

// git runs commands in one directory.
type git struct {
	ctx    context.Context
	dir    string
	env    []string // added to ours
	config []string // settings that override the person's, each as NAME=VALUE
	input  string
}

// reading returns g with paths on its standard input, for a command that takes them with -z.
func (g git) reading(paths []string) git {
	g.input = strings.Join(paths, "\x00") + "\x00"
	return g
}

// quoteForGit writes a path as git reads it where -z is not on offer.
func quoteForGit(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// repositoryEnv are the variables by which git tells a hook about its repository.
// If a hook has started us, they would aim every command at that one.
var repositoryEnv = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}

// gitLinger is how long a process that a hook has left running may keep us waiting for its output.
const gitLinger = time.Second

// A gitError is git's own account of a failure.
type gitError struct {
	command, said string
	cause         error
}

func (e gitError) Error() string {
	return fmt.Sprintf("git %s failed: %s", e.command, cmp.Or(e.said, e.cause.Error()))
}

func (e gitError) Unwrap() error { return e.cause }

// exitCodeOf returns the exit code of the command that gave err, or -1.
func exitCodeOf(err error) int {
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return exit.ExitCode()
	}
	return -1
}

// run returns what a command printed.
func (g git) run(args ...string) (string, error) {
	flags := []string{"-C", g.dir}
	for _, setting := range g.config {
		flags = append(flags, "-c", setting)
	}
	c := exec.CommandContext(g.ctx, "git", append(flags, args...)...)
	c.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(repositoryEnv, name)
	})
	// Without optional locks, a command that only reads never gets in the way of an agent's own git.
	c.Env = slices.Concat(c.Env, []string{"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0"}, g.env)
	var stdout, stderr strings.Builder
	c.Stdout, c.Stderr = &stdout, &stderr
	if g.input != "" {
		c.Stdin = strings.NewReader(g.input)
	}
	// In a session of its own, a signal meant for us cannot stop git halfway through a checkout.
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGTERM) }
	c.WaitDelay = gitLinger
	log.Printf("git %q in %s", args, g.dir)
	err := c.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case g.ctx.Err() != nil:
		return "", g.ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git is not installed, or not on the PATH; worktrees need git 2.30 or later")
	}
	said := strings.TrimSpace(harmless(stdout.String() + stderr.String()))
	return "", gitError{args[0], tail(said, 2000), err}
}

// line is run for a command that prints one line.
func (g git) line(args ...string) (string, error) {
	out, err := g.run(args...)
	return strings.TrimSuffix(out, "\n"), err
}

// list is run for a command that ends each item with a NUL.
func (g git) list(args ...string) ([]string, error) {
	out, err := g.run(args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// commitAt returns the commit that a revision names, or "".
func (g git) commitAt(revision string) string {
	commit, _ := g.line("rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	return commit
}

// isRef tells a ref's full name from an expression, such as refs/heads/main~1.
func (g git) isRef(name string) bool {
	_, err := g.run("show-ref", "--quiet", "--verify", name)
	return err == nil
}

// currentRef returns the full name of the branch that is checked out, or "".
func (g git) currentRef() string {
	ref, _ := g.line("symbolic-ref", "--quiet", "HEAD")
	return ref
}

// branchName puts what currentRef returns in words.
func branchName(ref string) string {
	return cmp.Or(strings.TrimPrefix(ref, branchPrefix), "a detached HEAD")
}

func (g git) isAncestor(older, newer string) bool {
	_, err := g.run("merge-base", "--is-ancestor", older, newer)
	return err == nil
}

// A checkout is one of a repository's worktrees, the main one included.
type checkout struct{ path, ref string }

func (g git) checkouts() (all []checkout, err error) {
	out, err := g.run("worktree", "list", "--porcelain")
	for l := range strings.SplitSeq(out, "\n") {
		if path, ok := strings.CutPrefix(l, "worktree "); ok {
			all = append(all, checkout{path: path})
		} else if ref, ok := strings.CutPrefix(l, "branch "); ok && all != nil {
			all[len(all)-1].ref = ref
		}
	}
	return all, err
}

// firstCommit returns a commit that every full clone of a repository has, or "".
func firstCommit(ctx context.Context, root string) string {
	commit, _ := git{ctx: ctx, dir: root}.line("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
	return commit
}

func hasCommit(ctx context.Context, root, commit string) bool {
	return commit != "" && git{ctx: ctx, dir: root}.commitAt(commit) != ""
}
