package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file merges an agent's branch into its base. The person may be working in
// the base's checkout, so all that can fail is done elsewhere first: the commit
// uses a copy of the worktree's index, and the merge a checkout of its own. The
// base then only moves forward to the result.

// A mergeResult says what a merge did.
type mergeResult struct {
	commit string // the base's new tip, or "" if there was nothing to merge
	diff   worktreeDiff
}

// merge commits what is uncommitted in the worktree, and merges its branch into its
// base. If it returns an error, no branch, index or file has changed.
func (w *worktree) merge(ctx context.Context, message string) (mergeResult, error) {
	release, err := w.lockRepository(ctx)
	if err != nil {
		return mergeResult{}, err
	}
	defer release()
	u, err := w.uncommitted(ctx)
	if err != nil {
		return mergeResult{}, err
	}
	inside := git{ctx: ctx, dir: w.Path}
	base, tip := inside.commitAt(w.Base), inside.commitAt(w.ref())
	if err := w.checkMergeable(inside, u, base, tip); err != nil {
		return mergeResult{}, err
	}
	onBranch := inside.currentRef() == w.ref()
	mustCommit := u.any && onBranch
	if !mustCommit && inside.isAncestor(tip, base) {
		if !onBranch {
			return mergeResult{}, fmt.Errorf("its branch %s has nothing to merge, and its worktree %s is on another or on none; have it put its work on %[1]s", w.Branch, w.Path)
		}
		return mergeResult{}, nil
	}
	if _, err := w.checkoutOfBase(inside); err != nil { // before any hook is run in vain
		return mergeResult{}, err
	}

	work, merged := tip, ""
	finishing := git{ctx: context.WithoutCancel(ctx), dir: w.Path}
	if mustCommit {
		err = w.commitAll(ctx, u, cmp.Or(message, "Work of the agent "+w.Branch))
		work = finishing.commitAt(w.ref())
	}
	if err == nil {
		messageUnused := message != "" && work == tip
		merged, err = w.advanceBase(inside, base, work, message, messageUnused)
	}
	if err != nil {
		finishing.run("update-ref", "-m", "merge-agent: undo", w.ref(), tip, work)
		return mergeResult{}, err
	}
	if mustCommit {
		finishing.run("reset", "--quiet") // the index catches up with the commit
	}
	out, _ := finishing.run("diff-tree", "-r", "--find-renames", "--numstat", "-z", base, merged)
	return mergeResult{merged, parseDiff(out)}, nil
}

// unfinishedSteps are the files by which git knows that a command is halfway done.
var unfinishedSteps = map[string]string{"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert", "rebase-merge": "rebase", "rebase-apply": "rebase"}

// unfinishedIn names the git command that is halfway done in a checkout, if any.
func unfinishedIn(root string) string {
	for file, command := range unfinishedSteps {
		if pathExists(filepath.Join(gitDirOf(root), file)) {
			return command
		}
	}
	return ""
}

// checkMergeable finds what is wrong with the branch or the worktree. base and tip are commits.
func (w *worktree) checkMergeable(inside git, u uncommittedChanges, base, tip string) error {
	switch step := unfinishedIn(w.Path); {
	case !strings.HasPrefix(w.Base, branchPrefix):
		return fmt.Errorf("its base %s is not a local branch; merge the branch %s with git", w.baseName(), w.Branch)
	case base == "":
		return fmt.Errorf("its base, the branch %s, no longer exists; merge the branch %s with git", w.baseName(), w.Branch)
	case tip == "":
		return fmt.Errorf("its branch %s no longer exists; its work is in %s", w.Branch, w.Path)
	case step != "":
		return fmt.Errorf("a %s is in progress in its worktree %s; have it finish or abort that first", step, w.Path)
	case u.conflicts != nil:
		return fmt.Errorf("its worktree %s has unresolved conflicts in %s; have it resolve them first", w.Path, someOf(u.conflicts))
	}
	path, err := copyAddedIn(inside, u.copies, base+".."+tip)
	if path != "" {
		return fmt.Errorf("its branch %s has a commit with %s, an ignored file that was copied in and may hold secrets; have it take that out of its history first", w.Branch, quoted(path))
	}
	return err
}

// copyAddedIn returns one of copies that a commit in a range adds, or "".
func copyAddedIn(inside git, copies map[string]string, commits string) (string, error) {
	if len(copies) == 0 {
		return "", nil
	}
	// With -c, a merge commit shows the files that none of its parents has.
	added, err := inside.list("log", "-z", "-c", "--no-show-signature", "--format=", "--name-only", "--no-renames", "--diff-filter=A", commits, "--")
	for _, path := range added {
		if _, copied := copies[path]; copied {
			return path, nil
		}
	}
	return "", err
}

// checkoutOfBase returns where the base is checked out, or "" if it is not. It is
// an error if the person has changes there.
func (w *worktree) checkoutOfBase(inside git) (string, error) {
	all, err := inside.checkouts()
	at := slices.IndexFunc(all, func(c checkout) bool { return c.ref == w.Base })
	if at < 0 {
		return "", err
	}
	root := all[at].path
	if root == commonDirOf(w.Repository) { // git names a submodule's checkout by its git directory
		root = w.Repository
	}
	if !isCheckout(root) {
		return "", fmt.Errorf("%s is checked out in %s, which is missing; run git worktree prune", w.baseName(), root)
	}
	if step := unfinishedIn(root); step != "" {
		return "", fmt.Errorf("a %s is in progress in %s, where %s is checked out; finish or abort it first", step, root, w.baseName())
	}
	dirty, err := git{ctx: inside.ctx, dir: root}.list("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=dirty")
	if len(dirty) == 0 {
		return root, err
	}
	for i, entry := range dirty {
		dirty[i] = entry[len("XY "):]
	}
	return "", fmt.Errorf("%s, where %s is checked out, is dirty: it has uncommitted changes to %s; commit or stash them first", root, w.baseName(), someOf(dirty))
}

// commitAll commits the uncommitted changes to the branch, with the repository's
// hooks. The worktree's index stays as it was, so moving the branch back undoes it.
func (w *worktree) commitAll(ctx context.Context, u uncommittedChanges, message string) error {
	dir, err := os.MkdirTemp(gitDirOf(w.Path), "tmux-mcp-commit") // so that what a crash leaves goes with the worktree
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	staged, err := w.stage(ctx, u, dir, false)
	if err != nil {
		return err
	}
	if _, err := staged.run("diff-index", "--quiet", "--cached", "HEAD", "--"); err == nil {
		return nil // the files are as they were committed, and only the index differed
	}
	staged.input = message
	if _, err := staged.run("commit", "--quiet", "--file=-"); err != nil {
		return fmt.Errorf("its work could not be committed, which a git hook may have refused: %w", err)
	}
	path, err := copyAddedIn(git{ctx: ctx, dir: w.Path}, u.copies, "HEAD^!")
	if path != "" {
		return fmt.Errorf("a git hook added %s to the commit, and that file was copied in and may hold secrets; have the branch %s ignore it, or delete it from %s", quoted(path), w.Branch, w.Path)
	}
	return err
}

// advanceBase merges the commit work into the base, which is at the commit base, and returns its
// new tip. Unless needsCommit, there is no merge commit if the base has not moved.
func (w *worktree) advanceBase(inside git, base, work, message string, needsCommit bool) (string, error) {
	merged := work
	if needsCommit || !inside.isAncestor(base, work) {
		var err error
		if merged, err = w.mergeAside(inside, base, work, cmp.Or(message, "Merge branch '"+w.Branch+"'")); err != nil {
			return "", err
		}
	}
	root, err := w.checkoutOfBase(inside) // hooks take time, in which the person may have gone on
	if err != nil {
		return "", err
	}
	last := git{ctx: context.WithoutCancel(inside.ctx), dir: cmp.Or(root, w.Path)}
	if root == "" { // fetch moves a branch only forward, and not while it is being rebased
		_, err = last.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", ".", merged+":"+w.Base)
	} else {
		err = fastForward(last, base, merged)
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot be moved to the result; if files of yours are in the way, ignored or untracked, move them first: %w", w.baseName(), err)
	}
	return merged, nil
}

// fastForward moves a clean checkout and its branch from one commit to a later one, or leaves both as they were.
func fastForward(checkout git, from, to string) error {
	_, err := checkout.run("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", to)
	if err == nil || checkout.commitAt("HEAD") != from {
		return err
	}
	// git writes the files first, and leaves them if a lock or a hook then keeps the branch from moving.
	if _, err := checkout.run("diff-index", "--quiet", "--cached", to, "--"); err == nil { // the index is the same
		checkout.run("read-tree", "-m", "-u", to, from)
	}
	return err
}

// mergeAside makes the merge commit in a checkout of its own, with the repository's hooks.
func (w *worktree) mergeAside(inside git, base, work, message string) (string, error) {
	aside := git{ctx: inside.ctx, dir: w.Path + ".merge"} // no agent's name has a dot
	discard := func() {
		git{ctx: context.Background(), dir: w.Path}.run("worktree", "remove", "--force", "--force", aside.dir)
	}
	if isCheckout(aside.dir) { // a crash has left it
		discard()
	}
	defer discard()
	if _, err := inside.run("worktree", "add", "--quiet", "--force", "--no-checkout", "--detach", aside.dir, base); err != nil {
		return "", err
	}
	if _, err := aside.run("reset", "--quiet", "--hard", "--no-recurse-submodules"); err != nil { // unlike a checkout, this runs no hook
		return "", err
	}
	_, err := aside.run("merge", "--quiet", "--no-ff", "--no-edit", "--message="+message, work)
	if err == nil {
		return aside.line("rev-parse", "HEAD")
	}
	if conflicts, _ := aside.list("diff-files", "-z", "--name-only", "--diff-filter=U"); len(conflicts) > 0 {
		return "", fmt.Errorf("its work conflicts with %s in %s; have it merge %[1]s into its branch and resolve the conflict, then try again", w.baseName(), someOf(slices.Compact(conflicts)))
	}
	return "", fmt.Errorf("the merge could not be committed, which a git hook may have refused; if that needs ignored files, such as installed packages, have the agent merge %s into its branch first: %w", w.baseName(), err)
}
