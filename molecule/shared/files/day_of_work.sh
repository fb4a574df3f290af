#!/bin/sh
# A token, a download and a repository, used from two eggs. The arguments are flags of `wt egg exec`.
set -eu
HOME=$(mktemp -d "$HOME/day.XXXXXX")
cd
mkdir -p .config/gh .cache/pip work
echo token >.config/gh/hosts.yml
echo hosts >.cache/pip/kept
echo hosts >.cache/pip/removed
git config --global user.name lab
git config --global user.email lab@localhost
cd work
git init -qb main
git init -q --bare .git/remote
git remote add origin "$PWD/.git/remote"

wt egg exec "$@" -- sh -ec '
    test -e ~/.config/gh || echo hidden
    echo eggs >>~/.cache/pip/kept; rm ~/.cache/pip/removed; echo note >~/note
    git commit -q --allow-empty -m first; git push -qu origin main; git config alias.x "!evil"'
wt egg exec "$@" -- sh -ec 'cat ~/note ~/.cache/pip/*'

echo outside
cat ~/.cache/pip/*
git config branch.main.remote
git config alias.x || echo no-alias
wt egg homes --remove . >/dev/null
wt egg homes --json
