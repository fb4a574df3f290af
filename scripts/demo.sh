#!/bin/sh
# `make demo`. Everything that it provisions is in a VM; this machine only runs QEMU and Ansible.
set -eu
wt=$1

case ${2:-} in
'' | 0 | no | false) vm=demo docker=false extras='' variables='{wt_docker: false}' ;;
*) vm=demo-docker docker=true extras=--with=docker variables='{wt_docker: true, wt_docker_engine_users: [lab]}' ;;
esac

step() {
    printf '\n==> [%3d s] %s\n' "$(($(date +%s) - started))" "$1"
}

say_what_is_left() {
    printf '\nThe VM is still running.\n'
    printf '  Log in:     %s lab ssh %s\n' "$wt" "$vm"
    printf '  Remove it:  %s lab down %s\n' "$wt" "$vm"
}

started=$(date +%s)
step "Boot a Debian VM (the first run builds its image)"
"$wt" lab up "$vm" $extras
trap say_what_is_left EXIT

step "Provision it"
"$wt" fleet provision -i "$("$wt" lab inventory "$vm")" -e "$variables"

step "Run a command in an egg, as an unprivileged user"
"$wt" lab ssh "$vm" -- sh -e <<'END'
mkdir -p project .config/gh && cd project
echo 'oauth_token: planted-for-this-demo' > ~/.config/gh/hosts.yml
printf 'Outside, a planted token can be read:\n$ cat ~/.config/gh/hosts.yml\n'
cat ~/.config/gh/hosts.yml
printf '\nIn the egg:\n'
wt egg exec -- sh -c '
    exec 2>&1
    attempt() { printf "\$ %s\n" "$1"; sh -c "$1" || true; }
    attempt "id -un"
    attempt "echo written > notes.txt && cat notes.txt"
    attempt "cat ~/.config/gh/hosts.yml"
    attempt "cat ~/.ssh/authorized_keys"
    attempt "echo evil >> ~/.profile"
' </dev/null
printf '\nOutside again, since the egg wrote to a HOME of its own:\n$ grep -c evil ~/.profile\n'
grep -c evil ~/.profile || true
END

step "Attempt everything that the sandbox must refuse"
"$wt" lab ssh "$vm" -- wt verify </dev/null

if $docker; then
    step "Do the same on the Docker backend"
    "$wt" lab ssh "$vm" -- wt verify --backend docker </dev/null
fi

step "The sandbox holds"
