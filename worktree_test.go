package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A shopRig is an agentRig whose server runs in ~/shop, a git repository on the branch main.
type shopRig struct {
	*agentRig
	shop string
}

func newShopRig(t testing.TB) *shopRig {
	base := newRig(t)
	need(t, "git")
	base.env = append(base.env, "GIT_CONFIG_NOSYSTEM=1")
	base.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[color]\nui = always\n[diff]\nnoprefix = true\n[merge]\nautoStash = true\n")
	r := &shopRig{agentRigOn(base), base.home + "/shop"}
	r.sh(r.home, `git init -q -b main shop; cd shop; mkdir src; seq 9 >src/a.txt; echo b >b.txt
		printf '.env\n*.log\n' >.gitignore; printf '.env\r\nb.txt\r\nloose\r\n' >.worktreeinclude
		git add -A; git commit -qm first; echo SECRET=1 >.env; echo old >my.log`)
	r.host = r.serveIn(r.shop)
	return r
}

func (r *shopRig) serveIn(dir string) *host {
	c := r.product()
	c.Dir = dir
	return newHost(r.t, c)
}

// sh runs a script that must succeed, and returns what it prints.
func (r *shopRig) sh(dir, script string) string {
	r.t.Helper()
	c := r.command("sh", "-ec", script)
	c.Dir = dir
	out := r.finish(c)
	if out.Status != 0 {
		r.t.Fatalf("%s: %+v", script, out)
	}
	return strings.TrimSpace(out.Stdout)
}

// worker makes an agent with a worktree, and runs a script there.
func (r *shopRig) worker(name, script string) agent {
	r.t.Helper()
	g := r.bash(name, obj{"worktree": true})
	r.sh(g.Directory, script)
	return g
}

// snapshot sums up the branches, and the index and files of every checkout.
func (r *shopRig) snapshot() string {
	r.t.Helper()
	return r.sh(r.shop, `git for-each-ref; git worktree list --porcelain
		git worktree list --porcelain | sed -n 's/^worktree //p' | while read -r dir; do
			cd "$dir" 2>/dev/null || continue
			git status --porcelain --ignored; git ls-files --stage
			find . -name .git -prune -o -type f -exec cksum {} + | sort
		done`)
}

// changesNothing checks that a call is refused, and leaves the repository and the agents as they were.
func (r *shopRig) changesNothing(tool string, args obj, pattern string) {
	r.t.Helper()
	before := r.snapshot() + r.call("list-agents", nil).text
	r.refuses(tool, args, pattern)
	equal(r.t, "after "+pattern, r.snapshot()+r.call("list-agents", nil).text, before)
}

func TestWorktreeFromStartToMerge(t *testing.T) {
	r := newShopRig(t)
	r.rig.write("shop/loose", "named, but not ignored")
	g := r.create(obj{"name": "auth", "command": plainBash, "ready": "^ready> $", "worktree": true,
		"setup": "cat .env >>~/setups", "prompt": "echo once >>~/prompts; echo 10 >>src/a.txt; git commit -qam ten"})
	first := r.tasks("wait-for-tasks", nil)
	equal(t, "the first task", statuses(first), []string{taskCompleted})
	equal(t, "files", r.sh(g.Directory, "git branch --show-current --no-color; LC_ALL=C ls -A | xargs"), "auth\n.env .git .gitignore .worktreeinclude b.txt src")
	equal(t, "the person's status", r.sh(r.shop, "git status --porcelain"), "?? loose")

	r.call("restart-agent", obj{"agent": "auth"})
	r.restart()
	r.becomes("auth", agentDead)
	r.call("load-state", nil)
	r.answers("auth", "pwd; cat ~/setups ~/prompts", g.Directory+"\nSECRET=1\nonce")

	r.sh(r.shop, "echo theirs >c.txt; git add c.txt; git commit -qm theirs")
	r.sh(g.Directory, `mv b.txt 'é b.txt'; printf 'x\ny\n' >':new *'; printf '\0' >bin; echo noise >a.log`)
	objects := func() string { return r.sh(r.shop, "find .git -type f -exec cksum {} + | sort") }
	before := objects()
	diff := r.call("diff-agent", obj{"agent": "auth"})
	equal(t, "the repository after a diff", objects(), before)
	equal(t, "headers", []string{diff.header("Branch"), diff.header("Base"), diff.header("Changed")}, []string{"auth", "main", "4 files, +3 -0"})
	matches(t, diff.output(), `(?s)\A:new \* \| \+2 -0\nbin \| binary\nsrc/a.txt \| \+1 -0\nb.txt => é b.txt \| \+0 -0\n\ndiff --git a/.*\n\+y\n.*\n\+10\n`)
	lacks(t, diff.text, "SECRET|theirs|noise")
	equal(t, "one path", r.call("diff-agent", obj{"agent": "auth", "path": ":new *"}).header("Changed"), "1 file, +2 -0")
	r.refuses("diff-agent", obj{"agent": "auth", "path": "../x"}, "outside the worktree")
	g = r.becomes("auth", agentIdle)
	equal(t, "its record", []any{g.Branch, *g.Added, *g.Removed}, []any{"auth", 3, 0})

	r.bash("reviewer")
	matches(t, r.reaches(r.add("history 1", obj{"agent": "reviewer", "after": []string{first[0].ID}}), taskCompleted).Response, "on the branch auth")
	fromWorktree := &agentRig{r.rig, r.serveIn(g.Directory), t}
	fromWorktree.answers("reviewer", "echo one team", "one team")

	matches(t, r.call("merge-agent", obj{"agent": "auth", "message": "Add login"}).text, `^Merged auth into main.*4 files, \+3 -0.*were removed`)
	equal(t, "the checkout", r.sh(r.shop, "git status --porcelain; git branch --no-color; git log -1 --format=%s; tail -n1 src/a.txt; git ls-files | wc -l | xargs; git worktree list | wc -l | xargs"),
		"?? loose\n* main\nAdd login\n10\n7\n1")
	lacks(t, r.call("list-agents", nil).text, `"auth"`)
	fromWorktree.answers("reviewer", "echo still", "still")
	fromWorktree.refuses("create-agent", obj{"name": "x", "command": "sh", "ready": "x"}, "give directory")
}

func TestWorktreeRefusals(t *testing.T) {
	r := newShopRig(t)
	creating := func(more obj, pattern string) {
		t.Helper()
		r.changesNothing("create-agent", with(obj{"name": "new", "command": "sh", "ready": "x", "worktree": true}, more), pattern)
	}
	r.sh(r.shop, "git branch taken; git branch nested/x; git init -q ../empty")
	creating(obj{"name": "taken"}, "branch taken already exists")
	creating(obj{"name": "nested"}, "may be taken")
	creating(obj{"directory": r.home}, "not a git repository")
	creating(obj{"directory": r.home + "/empty"}, "no commit yet")
	creating(obj{"base": "--force"}, "was not found")
	creating(obj{"worktree": false, "setup": "true"}, "give worktree too")
	r.rig.write("shop/.worktreeinclude", "\xff\xfe.\x00e\x00n\x00v\x00")
	creating(nil, "save it as UTF-8")
	r.sh(r.shop, "git checkout -q .worktreeinclude")
	hook := r.rig.write("shop/.git/hooks/post-checkout", "#!/bin/sh\necho no checkouts >&2; exit 1")
	creating(nil, "no checkouts")
	os.Remove(hook)

	g := r.worker("w", "echo mine >b.txt; git add b.txt; echo new >new.txt")
	merging := func(pattern string) {
		t.Helper()
		r.changesNothing("merge-agent", obj{"agent": "w"}, pattern)
	}
	running, release := r.occupy("w")
	merging("it is busy")
	release()
	r.tasks("wait-for-tasks", obj{"ids": []string{running}})
	stuck := r.add("true", obj{"agent": "w", "after": []string{r.add("true", obj{"skill": "none"})}})
	merging("unfinished tasks .*" + stuck)
	r.call("cancel-task", obj{"id": stuck})

	r.sh(r.shop, "echo 0 >>src/a.txt")
	merging("dirty.*src/a.txt")
	r.sh(r.shop, "git commit -qam zero; echo untracked >new.txt")
	merging("new.txt")
	r.sh(r.shop, "rm new.txt")
	r.sh(g.Directory, "echo agent >my.log; git add -f my.log")
	merging("my.log")
	r.sh(g.Directory, "git rm -qf my.log")
	for _, name := range []string{"pre-commit", "commit-msg", "pre-merge-commit"} {
		hook := r.rig.write("shop/.git/hooks/"+name, "#!/bin/sh\necho "+name+" says no; exit 1")
		merging("hook.*" + name + " says no")
		os.Remove(hook)
	}
	lock := r.rig.write("shop/.git/refs/heads/main.lock", "")
	merging("main.lock")
	os.Remove(lock)
	r.sh(r.shop, "echo theirs >b.txt; git commit -qam theirs")
	merging("conflicts with main in b.txt")
	r.sh(g.Directory, "git commit -qm mine; git merge -q main || true")
	merging("merge is in progress")
	r.sh(g.Directory, "git merge --abort; git add -f .env; git commit -qm oops")
	merging(`commit with ".env"`)

	os.RemoveAll(g.Directory)
	for _, tool := range []string{"merge-agent", "diff-agent", "restart-agent"} {
		r.changesNothing(tool, obj{"agent": "w"}, "has been deleted.*on the branch w")
	}
	r.bash("plain")
	r.refuses("diff-agent", obj{"agent": "plain"}, "has no worktree")
}

func TestMergeLeavesThePersonsBranch(t *testing.T) {
	r := newShopRig(t)
	r.sh(r.shop, "echo local >>.gitignore; echo local >>.worktreeinclude; echo key >local") // ignored only here
	g := r.bash("w", obj{"worktree": true, "directory": "src"})
	matches(t, g.Directory, "/w/src$")
	r.sh(g.Directory, "test -e ../local; git add -f ../.env; echo 1 >one")
	lacks(t, r.call("diff-agent", obj{"agent": "w"}).text, "SECRET|key")
	r.sh(r.shop, "git switch -qc mine; git add .gitignore")
	status := func() string { return r.sh(r.shop, "git status --porcelain --branch") }
	before := status()
	matches(t, r.call("merge-agent", obj{"agent": "w", "keep": true}).text, "1 file.*were kept")
	equal(t, "what is left to merge", r.call("diff-agent", obj{"agent": "w"}).output(), "No changes")
	r.answers("w", "echo 2 >two", "")
	matches(t, r.call("merge-agent", obj{"agent": "w"}).text, "were removed")
	equal(t, "the person's checkout", status(), before)
	equal(t, "main", r.sh(r.shop, "git diff --name-only mine main"), "src/one\nsrc/two")
}

func TestWorktreeStaysWithWork(t *testing.T) {
	r := newShopRig(t)
	for name, c := range map[string]struct{ script, work string }{
		"copied":   {"echo MINE=1 >>.env", `copied file ".env"`},
		"switched": {"git commit -qm a --allow-empty; git switch -qc other; echo x >x", "uncommitted"},
		"detached": {"git switch -q --detach; git commit -qm lost --allow-empty; git switch -q detached", "off the branch, in the commit"},
		"stashed":  {"echo x >b.txt; git stash -q", "git stash"},
		"nested":   {"git init -q inner; echo y >y", `another repository, "inner/"`},
		"assumed":  {"git update-index --assume-unchanged b.txt; echo x >b.txt", `changes to "b.txt"`},
		"skipped":  {"git update-index --skip-worktree .gitignore b.txt; echo x >b.txt", `changes to "b.txt"`},
	} {
		g := r.worker(name, c.script)
		matches(t, r.call("merge-agent", obj{"agent": name}).text, "ended, but its worktree "+g.Directory+".*"+c.work)
		r.sh(g.Directory, "git show-ref -q "+name)
	}
	r.worker("amended", "git commit -qm a --allow-empty; git commit -qm b --amend --allow-empty")
	matches(t, r.call("merge-agent", obj{"agent": "amended"}).text, "were removed")

	r.sh(r.shop, "git branch gone")
	r.bash("orphan", obj{"worktree": true, "base": "gone"})
	r.sh(r.shop, "git branch -D gone")
	r.call("kill-agent", obj{"agent": "orphan"})
	matches(t, r.call("kill-agent", obj{"agent": "orphan"}).text, "were removed")

	for name, c := range map[string]struct{ script, detail string }{
		"committed": {"git commit -qm work --allow-empty", "stay, as they hold commits that are not merged"},
		"untracked": {"echo x >x", "stay, as they hold uncommitted"},
		"unused":    {"echo noise >a.log", "were removed"},
	} {
		g := r.worker(name, c.script)
		matches(t, r.call("kill-agent", obj{"agent": name}).text, g.Directory)
		equal(t, "created again", r.bash(name, obj{"worktree": true}).Directory, g.Directory)
		r.call("kill-agent", obj{"agent": name})
		matches(t, r.call("kill-agent", obj{"agent": name}).text, c.detail)
		if name != "unused" {
			r.refuses("create-agent", obj{"name": name, "command": "sh", "ready": "x", "worktree": true}, "worktree "+g.Directory+" of an earlier agent")
		}
		equal(t, name+" is there", []bool{isCheckout(g.Directory), r.sh(r.shop, "git branch --list "+name) != ""}, []bool{name != "unused", name != "unused"})
	}
}

func TestSubmodulesKeepAWorktreeOnlyForWork(t *testing.T) {
	r := newShopRig(t)
	r.sh(r.shop, "git config --global protocol.file.allow always; git clone -q . ../lib; git submodule -q add ~/lib lib; git commit -qm lib")
	const inLib = "git submodule -q update --init; cd lib; "
	for name, c := range map[string]struct{ script, work string }{
		"absent":  {"echo x >lib/x", `files in the submodule "lib"`},
		"edited":  {inLib + "echo x >b.txt", `uncommitted .* in the submodule "lib"`},
		"stashed": {inLib + "echo x >b.txt; git stash -q", "not been pushed"},
		"ahead":   {inLib + "git commit -qm x --allow-empty", "not been pushed"},
	} {
		g := r.worker(name, c.script)
		matches(t, r.call("diff-agent", obj{"agent": name}).header("Note"), c.work)
		matches(t, r.call("merge-agent", obj{"agent": name}).text, "ended, but its worktree "+g.Directory+".*"+c.work)
		r.sh(r.shop, "git reset -q --hard $(git rev-list --reverse HEAD | sed -n 2p)")
	}
	r.worker("clean", "echo x >x; "+inLib)
	matches(t, r.call("merge-agent", obj{"agent": "clean"}).text, "were removed")
}

func TestIgnoredFilesGoToTheTrash(t *testing.T) {
	r := newShopRig(t)
	r.sh(r.shop, `printf 'node_modules\nplans/\nkeys/\n' >>.gitignore; echo keys/ >>.worktreeinclude; git commit -qam more; mkdir keys; echo k >keys/k`)
	g := r.worker("w", "mkdir plans node_modules; echo plan >plans/a; echo notes >src/a.log; echo m >node_modules/m; git worktree lock .")
	trash := g.Directory + "/../.tmux-mcp-trash"
	r.sh(r.home, "mkdir -p "+trash+"/old; touch -t 200001010000 "+trash+"/old")
	before := r.snapshot()
	matches(t, r.call("merge-agent", obj{"agent": "w"}).text, "stay, because.*locked")
	equal(t, "after a removal that failed", r.snapshot(), before)
	r.sh(g.Directory, "git worktree unlock .")
	matches(t, r.call("merge-agent", obj{"agent": "w"}).text, `were removed; its ignored files \(plans, src/a.log\) are in /.*/w-`)
	equal(t, "the trash", r.sh(filepath.Clean(trash), "ls | wc -l | xargs; cd w-*; grep -r . . | sort"), "1\n./plans/a:plan\n./src/a.log:notes")
}

func TestSparseCheckout(t *testing.T) {
	r := newShopRig(t)
	r.sh(r.shop, "mkdir docs; echo d >docs/d; git add docs; git commit -qm docs; git sparse-checkout init --cone")
	r.worker("w", "git sparse-checkout init --cone; test ! -e docs; mkdir src; echo new >src/new")
	equal(t, "changed", r.call("diff-agent", obj{"agent": "w"}).header("Changed"), "1 file, +1 -0")
	matches(t, r.call("merge-agent", obj{"agent": "w"}).text, `1 file, \+1 -0.*were removed`)
}

func TestCopiesAreNeverMerged(t *testing.T) {
	r := newShopRig(t)
	r.sh(r.shop, "echo local >>.gitignore; echo local >>.worktreeinclude; echo key >local") // ignored only here
	r.worker("hooked", "echo 1 >one")
	g := r.worker("merged", "git commit -qm mine --allow-empty")
	r.sh(r.shop, "git commit -qm theirs --allow-empty; git switch -qc mine")
	r.sh(g.Directory, "git merge -q --no-commit main; git add local; git commit -qm merge")
	r.changesNothing("merge-agent", obj{"agent": "merged"}, `commit with "local"`)
	r.rig.write("shop/.git/hooks/pre-commit", "#!/bin/sh\ngit add -A")
	r.changesNothing("merge-agent", obj{"agent": "hooked"}, `hook added "local"`)
}

func TestAgentsThatBuildOnAnother(t *testing.T) {
	r := newShopRig(t)
	first := r.worker("first", "echo 1 >one; git add one; git commit -qm one")
	second := r.bash("second", obj{"worktree": true, "base": "first"})
	r.sh(second.Directory, "cp one two")
	r.bash("reader", obj{"directory": first.Directory, "team": "other"})
	matches(t, r.call("merge-agent", obj{"agent": "first"}).text, "stay, as they hold the directory of the agent reader")
	r.call("kill-agent", obj{"agent": "reader", "team": "other"})
	matches(t, r.call("merge-agent", obj{"agent": "first"}).text, "had nothing that main lacks.*were removed")

	r.sh(r.shop, "git commit -q --allow-empty -m two; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~1")
	r.changesNothing("merge-agent", obj{"agent": "second"}, "main cannot be moved")
	r.sh(r.shop, "git rebase --abort")
	matches(t, r.call("merge-agent", obj{"agent": "second"}).text, "Merged second into main.*1 file")
}

func TestMergeSurvivesSIGKILL(t *testing.T) {
	r := newShopRig(t)
	for _, name := range []string{"pre-commit", "pre-merge-commit"} {
		r.worker(name, "echo work >"+name)
		r.sh(r.shop, "git commit -q --allow-empty -m theirs")
		hook := r.rig.write("shop/.git/hooks/"+name, "#!/bin/sh\necho $PPID >~/"+name+"; until [ -e ~/go-"+name+" ]; do sleep 0.02; done")
		doomed := r.serveIn(r.shop)
		doomed.beginCall("merge-agent", obj{"agent": name})
		eventually(t, "the hook", func() bool { return r.read(name) != "" })
		doomed.process.Process.Kill()
		r.rig.write("go-"+name, "")
		git, _ := strconv.Atoi(strings.TrimSpace(r.read(name)))
		eventually(t, "git to end", func() bool { return len(processArgs(git)) == 0 })
		os.Remove(hook)
		equal(t, "the person's status", r.sh(r.shop, "git status --porcelain"), "")
		r.answers(name, "cat "+name, "work")
		matches(t, r.call("merge-agent", obj{"agent": name}).text, "1 file.*were removed")
		equal(t, "merged", r.sh(r.shop, "cat "+name+"; git worktree list | wc -l | xargs"), "work\n1")
	}
}

func TestWorktreeSetup(t *testing.T) {
	r := newShopRig(t)
	args := obj{"name": "w", "command": plainBash, "ready": "^ready> $", "worktree": true, "setup": "echo trying; test -e ~/mended", "prompt": "echo first"}
	older := r.add("echo older")
	g := r.create(args)
	matches(t, g.Status+" "+g.Detail, `^dead its setup failed \(exit status 1\).*trying`)
	equal(t, "created again", r.create(args).Status, agentDead)
	r.rig.write("mended", "")
	r.refuses("restart-agent", obj{"agent": ""}, "must not be empty")
	r.call("restart-agent", nil)
	done := r.tasks("wait-for-tasks", nil)
	equal(t, "responses", []any{len(done), done[0].ID, done[1].Response}, []any{2, older, "first"})
	equal(t, "the prompt goes first", done[1].StartedAt.Before(done[0].StartedAt), true)

	for name, end := range map[string]func(){
		"killed": func() { r.call("kill-agent", obj{"agent": "killed"}) },
		"closed": func() { r.tmux("kill-pane", "-t", r.becomes("closed", agentStarting).PaneID) },
	} {
		creating := r.beginCall("create-agent", with(args, obj{"name": name, "setup": "echo $$ >~/" + name + "; exec sleep 1000"}))
		eventually(t, "the setup to run", func() bool { return r.read(name) != "" })
		end()
		g := decode[agent](t, creating.wait().text)
		matches(t, g.Status+" "+g.Detail, "^dead .*"+name)
		pid, _ := strconv.Atoi(strings.TrimSpace(r.read(name)))
		eventually(t, "the setup to end", func() bool { return len(processArgs(pid)) == 0 })
	}
}

func TestNoTaskStartsDuringAMerge(t *testing.T) {
	r := newShopRig(t)
	r.worker("w", "echo 1 >one")
	r.rig.write("shop/.git/hooks/pre-commit", "#!/bin/sh\necho in >~/in; until [ -e ~/go ]; do sleep 0.02; done")
	merging := r.beginCall("merge-agent", obj{"agent": "w"})
	eventually(t, "the hook", func() bool { return r.read("in") != "" })
	late := r.task("send-prompt", obj{"agent": "w", "prompt": "cat ~/shop/one", "timeout": 0.3})
	equal(t, "meanwhile", late.Status, taskPending)
	r.refuses("merge-agent", obj{"agent": "w"}, "unfinished")
	r.rig.write("go", "")
	matches(t, merging.wait().text, "^Merged.*were kept: it has unfinished tasks")
	equal(t, "afterwards", r.reaches(late.ID, taskCompleted).Response, "1")
}

func TestLongDiffIsCapped(t *testing.T) {
	r := newShopRig(t)
	r.worker("w", "seq 20000 >long; for i in $(seq 900); do echo $i >src/file$i; done")
	whole := r.call("diff-agent", obj{"agent": "w"})
	matches(t, whole.header("Note"), `^\d+ files of the summary and the last \d+ lines of the diff are left out; give path`)
	equal(t, "totals, and whether it fits", []any{whole.header("Changed"), len(whole.text) <= replyCap}, []any{"901 files, +20900 -0", true})
	c := r.product("diff-agent", "w")
	c.Dir = r.shop
	matches(t, r.finish(c).Stdout, `(?m)^\+20000$`)
}

func TestEveryWorktreeHasItsRepositorysTeam(t *testing.T) {
	r := newShopRig(t)
	r.sh(r.home, `git -C shop worktree add -q ../linked; git clone -q --bare shop bare.git; git -C bare.git worktree add -q ../of-bare
		git init -q super; git -C super -c protocol.file.allow=always submodule -q add ~/shop sub; git -C super/sub worktree add -q ~/of-sub`)
	for dir, want := range map[string]string{"shop/src": "shop", "linked/src": "shop", "of-bare": "bare.git", "super/sub": "super/sub", "of-sub": "super/sub", "tmp": "tmp"} {
		equal(t, dir, projectOf(r.home+"/"+dir), r.home+"/"+want)
	}
}
