#!/bin/sh
# Turns a fresh Debian tree into a lab guest. Runs inside that tree, from a directory that holds
# this recipe, the image's host key and the public half of its login key.
set -eu
cd "$(dirname "$0")"

add_account() {
    useradd --create-home --shell /bin/bash --password '*' lab
    echo 'lab ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab
    chmod 0440 /etc/sudoers.d/lab
    install -d -o lab -g lab -m 0700 /home/lab/.ssh
    install -o lab -g lab -m 0600 login_key.pub /home/lab/.ssh/authorized_keys
}

configure_ssh() {
    rm -f /etc/ssh/ssh_host_* /etc/update-motd.d/*
    install -m 0600 host_key /etc/ssh/ssh_host_ed25519_key
    install -m 0644 host_key.pub /etc/ssh/ssh_host_ed25519_key.pub
    cat >/etc/ssh/sshd_config.d/lab.conf <<END
HostKey /etc/ssh/ssh_host_ed25519_key
PasswordAuthentication no
END
    # Every client has the gateway's address, so one client's penalty would lock out all.
    if dpkg --compare-versions "$(dpkg-query -Wf '${Version}' openssh-server)" ge 1:9.8; then
        echo 'PerSourcePenalties no' >>/etc/ssh/sshd_config.d/lab.conf
    fi
}

configure_system() {
    echo lab >/etc/hostname
    printf '127.0.0.1 localhost\n::1 localhost\n127.0.1.1 lab\n' >/etc/hosts
    rm -f /etc/resolv.conf
    echo 'nameserver 10.0.2.3' >/etc/resolv.conf
    echo '/dev/vda / ext4 noatime 0 0' >/etc/fstab
    echo 'LANG=C.UTF-8' >/etc/default/locale
}

shorten_boot() {
    # Compiling the profiles of desktop programs that are not installed takes a minute.
    if [ -d /etc/apparmor.d ]; then
        find /etc/apparmor.d -maxdepth 1 -type f -delete
    fi
    # The initramfs has loaded every driver, no account has a password for a getty,
    # and a timer that takes the dpkg lock would make tests flaky.
    systemctl mask \
        systemd-udev-trigger.service systemd-pstore.service systemd-binfmt.service \
        modprobe@.service sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
        sys-fs-fuse-connections.mount dev-hugepages.mount \
        getty.target getty-static.service serial-getty@.service \
        apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
        e2scrub_all.timer e2scrub_reap.service fstrim.timer \
        ldconfig.service systemd-hwdb-update.service systemd-journal-catalog-update.service
    mkdir -p /etc/systemd/system-generators
    for generator in cryptsetup debug getty gpt-auto hibernate-resume integritysetup rc-local run ssh \
        system-update sysv tpm2 veritysetup; do
        ln -s /dev/null "/etc/systemd/system-generators/systemd-$generator-generator"
    done
    systemctl set-default multi-user.target
}

build_initramfs() {
    version=$(ls /lib/modules)
    mkdir -p initramfs/bin initramfs/dev initramfs/modules initramfs/root
    cp /bin/busybox initramfs/bin/
    install -m 0755 init initramfs/
    modprobe --set-version "$version" --show-depends --all virtio_pci virtio_blk virtio_net virtio_rng ext4 |
        awk '$1 == "insmod" && !seen[$2]++ { print ++count + 10, $2 }' |
        while read -r order module; do
            case $module in
            *.xz) busybox xzcat "$module" ;;
            *) cat "$module" ;;
            esac >"initramfs/modules/$order.ko"
        done
    (cd initramfs && find . | busybox cpio -o -H newc) >/boot/lab-initrd
    ln "/boot/vmlinuz-$version" /boot/lab-kernel
}

add_account
configure_ssh
configure_system
shorten_boot
build_initramfs
