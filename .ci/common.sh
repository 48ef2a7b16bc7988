# What .ci/run and .ci/matrix share. Sourcing it installs all that the checks need
# on Debian or Ubuntu. That takes root or sudo, Go, Node.js 20 or later with npm,
# and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
export CI=true # a test that lacks a program fails, where it would skip
export GOFLAGS="${GOFLAGS:-} -timeout=40m" # Go's default of 10 minutes is too little on a slow machine
tools=${TMUX_MCP_CI_TOOLS:-$HOME/.cache/tmux-mcp-ci}
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# tests_in FILE... prints a pattern, for -run or -skip, of the tests in those files.
tests_in() {
	local names
	names=$(sed -n 's/^func \(Test[A-Za-z0-9_]*\)(t .*/\1/p' "$@" | paste -s -d '|' -)
	echo "^($names)\$"
}

# The tests of commands that depend most on the version of tmux or of the shell.
shell_tests='^TestCommandCases$|^TestACommandLeaves|^TestAPersonsKeys|^TestWhyDid|^TestOutputIsPlaced$|^TestScratch'

# conda DIR PACKAGE... links each package's own program, and nothing else, into $tools/DIR.
conda() {
	local links=$tools/$1 prefix=$tools/conda/$1 package
	shift
	mkdir -p "$links"
	for package; do
		[ -x "$prefix/bin/${package%=*}" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@"
		ln -sf "$prefix/bin/${package%=*}" "$links/"
	done
}

step "Debian packages"
packages=(tmux zsh fish dash busybox bsdutils openssh-server openssh-client zsh-autosuggestions zsh-syntax-highlighting
	direnv fzf htop sqlite3 vim-tiny less git python3 procps ncurses-term gcc libc6-dev)
installed=$(dpkg-query -W -f '${Status}\n' "${packages[@]}" 2>/dev/null | grep -c 'ok installed' || true)
if [ "$installed" -lt ${#packages[@]} ]; then
	sudo=$([ "$(id -u)" = 0 ] || echo sudo)
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi

step "MCP clients and agent programs, from npm"
export TMUX_MCP_TEST_NPM=$tools/npm
xargs npm install --silent --no-audit --no-fund --prefix "$TMUX_MCP_TEST_NPM" <.ci/npm-packages

step "Other versions of tmux and fish, and some tools, from conda-forge"
conda bin starship
conda python python=3.13 ipython
ln -sf "$tools/conda/python/bin/python3.13" "$tools/python/ipython" "$tools/bin/"
conda lint actionlint=1.7.12 docker-compose=5.5.1
conda 3.1 tmux=3.1
ln -sf "$tools/3.1/tmux" "$tools/bin/tmux-3.1"
conda 3.2a tmux=3.2a
conda newest tmux fish
