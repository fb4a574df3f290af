#!/bin/sh
# The settings that common hardening baselines share, and that get in a sandbox's way.
set -eu

cat >/etc/sysctl.d/99-hardening.conf <<END
fs.protected_fifos = 2
fs.protected_regular = 2
fs.suid_dumpable = 0
kernel.dmesg_restrict = 1
kernel.kptr_restrict = 2
kernel.unprivileged_bpf_disabled = 1
kernel.unprivileged_userns_clone = 0
kernel.yama.ptrace_scope = 2
net.ipv4.ip_forward = 0
net.ipv6.conf.all.disable_ipv6 = 1
net.ipv6.conf.default.disable_ipv6 = 1
user.max_user_namespaces = 0
END
sysctl --quiet --load /etc/sysctl.d/99-hardening.conf

cat >>/etc/fstab <<END
proc /proc proc nosuid,nodev,noexec,hidepid=2 0 0
tmpfs /dev/shm tmpfs nosuid,nodev,noexec 0 0
tmpfs /tmp tmpfs nosuid,nodev,noexec 0 0
tmpfs /var/tmp tmpfs nosuid,nodev,noexec 0 0
END
mount -o remount /proc
mount -o remount /dev/shm
if mountpoint --quiet /tmp; then mount -o remount /tmp; else mount /tmp; fi
mount /var/tmp

echo 'UMASK 077' >>/etc/login.defs
# Debian would otherwise turn 077 into 007 for an account with a group of its own.
echo 'session optional pam_umask.so umask=077 nousergroups' >>/etc/pam.d/common-session
echo '* hard core 0' >/etc/security/limits.d/hardening.conf
echo 'Defaults umask=0077, umask_override, use_pty' >/etc/sudoers.d/hardening
chmod 0440 /etc/sudoers.d/hardening

sed -i '/^Subsystem/d' /etc/ssh/sshd_config
printf 'DisableForwarding yes\nMaxAuthTries 2\nPermitRootLogin no\n' >/etc/ssh/sshd_config.d/hardening.conf
systemctl reload ssh

# The tests take whatever is newer than this for the roles' work.
touch /var/lib/prepared
