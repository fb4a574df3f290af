#!/bin/sh
# Joins the guests, and puts the proxy on the roost's: join.sh SCRATCH. Each link ends with its VMs.
set -eu
files=$(dirname "$0") scratch=$1/front roost=192.0.2.1
rm -rf "$scratch"
mkdir -p "$scratch"
sh "$files/certify.sh" "$scratch" "$roost"
cp "$files/cable.py" "$files/front.py" "$scratch"

# What update-ca-certificates would make of it, which takes minutes under emulation.
trusted=/etc/ssl/certs/$(openssl x509 -noout -hash -in "$scratch/front.pem").0
for vm in roost one two; do
    tar -C "$scratch" -c . | wt lab ssh "$vm" -- "mkdir -p front project && tar -C front -x &&
        sudo sh -c 'modprobe tun && install -m 644 front/front.pem $trusted'"
done

link() {
    mkfifo "$scratch/$1.link"
    # shellcheck disable=SC2016 # the inner shell expands them
    setsid -f sh -c 'wt lab ssh roost -- "sudo python3 front/cable.py to-$1 $3 $2" <"$4" |
        wt lab ssh "$1" -- "sudo python3 front/cable.py to-roost $2 $3" >"$4"' \
        sh "$1" "$2" "$roost" "$scratch/$1.link" </dev/null >"$scratch/$1.log" 2>&1
}
link one 192.0.2.11
link two 192.0.2.12

wt lab ssh roost -- "timeout 300 sh -c 'until ip -br address | grep -c $roost | grep -qx 2; do sleep 1; done' &&
    sudo systemd-run --unit=front python3 \$HOME/front/front.py \$HOME/front $roost 443 8080"
