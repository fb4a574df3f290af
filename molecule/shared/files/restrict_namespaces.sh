#!/bin/sh
# Ubuntu's kernel lets an ordinary program make a user namespace, then refuses its mounts. Debian's
# has no such switch, so there a profile gives wt and unshare the same symptom. It is a stand-in.
set -eu

if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" != 1 ]; then
    if [ -e /etc/apparmor.d/abi/4.0 ]; then
        abi=4.0 userns='userns,'
    else
        abi=3.0 userns=
    fi
    cat >/etc/apparmor.d/stand-in <<END
abi <abi/$abi>,
profile stand-in /{opt/wt/**,usr/bin/unshare} flags=(attach_disconnected, mediate_deleted) {
  $userns
  capability,
  dbus,
  network,
  ptrace,
  signal,
  unix,
  /{,**} rwlkm,
  /** pix,
}
END
    apparmor_parser --replace --write-cache /etc/apparmor.d/stand-in
fi

# The tests take whatever is newer than this for the roles' work.
touch /var/lib/prepared
