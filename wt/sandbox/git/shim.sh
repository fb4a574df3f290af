#!/bin/sh
# Stands in front of git in an egg, for two things that no setting can do. It has no privilege, and the
# host's safety does not rest on it. See private_config.py and unwritable.py.
# Every sh on Linux has -ef.
# shellcheck disable=SC3013

wt_shelf=/run/wt-git

# Where this script also covers /usr/bin/git, that program is here, and git's links to it lead to this script.
wt_system=$wt_shelf/system/git
case ${0##*/} in
git) [ "${0%/git-core/git}" = "$0" ] || exec $wt_system "$@" ;;
git-*) exec $wt_system "${0##*/git-}" "$@" ;;
*) # Run as a hook by `with_own_config`. A hook may work in other repositories, so it must not be redirected.
    unset GIT_COMMON_DIR
    exec "$WT_GIT_HOOKS/${0##*/}" "$@"
    ;;
esac

wt_rest=$PATH: wt_path=''
while [ -n "$wt_rest" ]; do
    [ "${wt_rest%%:*}" = $wt_shelf/bin ] || wt_path=${wt_path:+$wt_path:}${wt_rest%%:*}
    wt_rest=${wt_rest#*:}
done
PATH=$wt_path wt_git=git
if [ -e $wt_system ]; then
    # Another git on PATH gets its turn. It may be a wrapper that comes back here by the system's path.
    [ "$0" = $wt_shelf/bin/git ] && ! [ "$(command -v git)" -ef "$0" ] || wt_git=$wt_system
    # The caller had no need of a PATH, but this script has.
    PATH=${PATH:+$PATH:}/usr/bin:/bin
fi

# The options before the subcommand say which repository is meant. sh has no arrays, so each gets a variable.
wt_options='' wt_count=0 wt_takes_value=''
while [ $# -gt 0 ]; do
    case $wt_takes_value$1 in
    -C | -c | --git-dir | --work-tree | --namespace | --config-env) wt_takes_value=yes ;;
    --help | --version | -h | -v) break ;;
    -*) ;;
    *) [ -n "$wt_takes_value" ] || break; wt_takes_value= ;;
    esac
    wt_count=$((wt_count + 1))
    eval "wt_option$wt_count=\$1"
    wt_options="$wt_options \"\$wt_option$wt_count\""
    shift
done

real() { eval "$wt_git $wt_options \"\$@\""; }
hand_over() { eval "exec $wt_git $wt_options \"\$@\""; }
# Paths are from the top, and the user's hooks are not to hear of wt's own changes to the index.
plumb() { real -C "$wt_top" -c core.hooksPath=/dev/null -c core.sparseCheckout=false -c core.quotePath "$@"; }
unwritable() { plumb ls-files --cached --ignored --exclude-from="$wt_place/unwritable" "$@"; }
tagged() { unwritable -t | sed -n "s/^$1 //p"; }

# Marks what is unwritable, and what the user had marked. Git drops the marks from all other files that are
# present, which may be those of another egg that is in the middle of a command.
mark() {
    set --
    [ ! -s "$wt_place/users" ] || set -- --exclude-from="$wt_place/users"
    unwritable -t "$@" | sed -n 's/^[HS] //p' >"$wt_scratch/marked"
    [ -s "$wt_scratch/marked" ] && plumb -c core.sparseCheckout=true -c sparse.expectFilesOutsideOfPatterns=false \
        update-index --skip-worktree --stdin <"$wt_scratch/marked" 2>/dev/null
}

with_marks() {
    tagged H >"$wt_scratch/ours"
    wt_notes=$wt_shelf/open/${wt_place##*/}
    [ -e "$wt_notes.first" ] || unwritable --stage >"$wt_notes.first"
    mark && set -- -c sparse.expectFilesOutsideOfPatterns=true "$@"
    $wt_run -c core.sparseCheckout=true -c core.sparseCheckoutCone=false "$@"
    wt_status=$?
    if [ -e "$wt_place/users" ]; then
        plumb ls-files --cached --ignored --exclude-from="$wt_place/users" >"$wt_scratch/users"
        tagged S | grep -vxF -f "$wt_scratch/users"
    else # in the user's own sparse checkout, a new mark may be one that belongs there
        tagged S | grep -xF -f "$wt_scratch/ours"
    fi | plumb update-index --no-skip-worktree --stdin
    unwritable --stage | LC_ALL=C sort - "$wt_notes.first" | uniq -u | cut -f 2 | LC_ALL=C sort -u >"$wt_notes.behind"
    return $wt_status
}

# For commands that only look, which often run side by side, the marks go into a copy of the index.
with_marks_on_a_copy() {
    if cp -p "$wt_index" "$wt_scratch/index" 2>/dev/null; then
        export GIT_INDEX_FILE="$wt_scratch/index"
        mark
    fi
    real -c core.sparseCheckout=false "$@"
}

# Git cannot rename a file over a mount point, so it gets a directory of links with a config of its own.
with_own_config() {
    wt_view=$wt_scratch/.git
    mkdir "$wt_view" "$wt_scratch/hooks" && ln -s "$wt_common"/* "$wt_view" || return
    rm -f "$wt_view"/config* "$wt_view"/rebase-* "$wt_view"/BISECT_*
    cat "$wt_common/config" >"$wt_scratch/before" && cat "$wt_scratch/before" >"$wt_view/config" || return
    if [ "$wt_command" != config ]; then
        for wt_hook in "$wt_hooks"/*; do
            [ "${wt_hook%.sample}" = "$wt_hook" ] && [ -x "$wt_hook" ] &&
                ln -s $wt_shelf/bin/git "$wt_scratch/hooks/${wt_hook##*/}"
        done
        printf '[core]\nhooksPath = %s\n[gc]\nautoDetach = false\n' "$wt_scratch/hooks" >"$wt_scratch/extra"
        printf '\n[includeIf "gitdir:/**"]\npath = %s\n' "$wt_scratch/extra" >>"$wt_view/config"
    fi
    # shellcheck disable=SC2030 # they are for this one git
    (export GIT_COMMON_DIR="$wt_view" WT_GIT_HOOKS="$wt_hooks" && hand_over "$@")
    wt_status=$?
    [ "$wt_command" = config ] || sed -i '/^\[includeIf "gitdir:\/\*\*"\]$/,+1d' "$wt_view/config"
    [ "$(cat "$wt_scratch/before")" = "$(cat "$wt_view/config")" ] || save_config || wt_status=1
    # What git made or replaced there, such as HEAD after `branch -m`, belongs in the repository.
    for wt_entry in "$wt_view"/*; do
        [ -L "$wt_entry" ] || [ "$wt_entry" = "$wt_view/config" ] || mv "$wt_entry" "$wt_common"
    done
    [ "$wt_command" != worktree ] || real worktree repair >/dev/null 2>&1
    return $wt_status
}

# wt reads and writes the copy under the same lock, and may have changed it meanwhile.
save_config() {
    wt_tries=100
    until (set -C && : >"$wt_common/config.lock") 2>/dev/null; do
        [ $((wt_tries -= 1)) -gt 0 ] || { echo "error: could not lock $wt_common/config" >&2; return 1; }
        sleep 0.02
    done
    $wt_git merge-file --union "$wt_view/config" "$wt_scratch/before" "$wt_common/config" &&
        cat "$wt_view/config" >"$wt_common/config"
    set -- $?
    rm -f "$wt_common/config.lock"
    return "$1"
}

classify() {
    case $1 in
    status | diff | diff-files | diff-index | describe) wt_marks=with_marks_on_a_copy ;;
    add | am | bisect | checkout | cherry-pick | commit | merge | pull | rebase | reset | restore | revert | \
        stash | switch) wt_marks=with_marks ;;
    # An alias for a script. What git starts finds git's own directory first on PATH.
    !*) wt_marks=with_marks ;;
    esac
    case "$* " in
    "branch "* | "checkout "* | "config "* | "push "* | "remote "* | "submodule "* | "switch "* | \
        "worktree add "* | *" --set-upstream "*) wt_saves=yes ;;
    esac
    wt_command=$1
}

wt_marks='' wt_saves='' wt_place='' wt_run=real
case ${1-} in "" | -* | rev-parse | log | show | cat-file | ls-files | init | clone) hand_over "$@" ;; esac
# shellcheck disable=SC2031 # set by a caller
[ -z "${GIT_COMMON_DIR-}" ] || hand_over "$@"
classify "$@"
if [ -z "$wt_marks$wt_saves" ] && wt_alias=$(real config "alias.$1" 2>/dev/null); then
    set -f
    # shellcheck disable=SC2086 # an alias is a list of words
    classify $wt_alias
    set +f
fi
[ -n "$wt_marks$wt_saves" ] || hand_over "$@"

{ read -r wt_common; read -r wt_patterns; read -r wt_index; read -r wt_hooks; read -r wt_top; } <<END
$(real rev-parse --path-format=absolute --git-common-dir --git-path info/sparse-checkout --git-path index \
    --git-path hooks --show-toplevel 2>/dev/null)
END
for wt_each in "$wt_shelf"/checkout-*; do
    [ "$wt_patterns" -ef "$wt_each/patterns" ] && wt_place=$wt_each
done
for wt_each in "$wt_shelf"/config-*; do
    [ -n "$wt_saves" ] && [ "$wt_common/config" -ef "$wt_each/copy" ] && wt_run=with_own_config
done
[ -n "$wt_place" ] && [ -n "$wt_top" ] || wt_marks=
# A new worktree would inherit the patterns.
[ "$wt_command" = worktree ] && [ -e "$wt_place/users" ] && set -- -c core.sparseCheckout=false "$@"
[ "$wt_marks$wt_run" != real ] || hand_over "$@"

wt_scratch=$(mktemp -d $wt_shelf/open/tmp.XXXXXX) || exit
trap 'rm -rf "$wt_scratch"' EXIT
# Git gets these too, and ends. The marks must still come off.
trap : INT QUIT HUP
${wt_marks:-$wt_run} "$@"
