#!/bin/sh
# Turns rootfs.tar into cloud.raw: a partitioned disk that boots through GRUB and has no account,
# no host key and no address until cloud-init gives them. Needs root or fakeroot.
set -eu

mkdir tree
tar --extract --numeric-owner --preserve-permissions --exclude='./dev/*' --file rootfs.tar --directory tree
rm -f tree/etc/ssh/ssh_host_* tree/etc/hostname tree/etc/resolv.conf
: >tree/etc/machine-id
echo '/dev/vda1 / ext4 defaults 0 0' >tree/etc/fstab
echo '127.0.0.1 localhost' >tree/etc/hosts
# Only the seed volume: the guest must never look for a provider's metadata service.
cat >tree/etc/cloud/cloud.cfg.d/99-test.cfg <<END
datasource_list: [NoCloud, None]
system_info: {network: {renderers: [networkd], activators: [networkd]}}
END
mkdir -p tree/boot/grub
cat >tree/boot/grub/grub.cfg <<END
linux /boot/$(basename tree/boot/vmlinuz-*) root=/dev/vda1 console=ttyS0 quiet
initrd /boot/$(basename tree/boot/initrd.img-*)
boot
END

# GRUB's first sector loads the rest from the sectors after it.
cat tree/usr/lib/grub/i386-pc/boot.img tree/boot/core.img >cloud.raw
# One active Linux partition, from sector 2048, of 2 GiB.
{
    printf '\200\0\0\0\203\0\0\0\0\10\0\0\0\0\100\0'
    head -c 48 /dev/zero
} | dd of=cloud.raw bs=1 seek=446 conv=notrunc status=none
truncate -s 2049M cloud.raw
mke2fs -q -F -t ext4 -E offset=1048576,nodiscard -d tree cloud.raw 2G
rm -rf tree rootfs.tar
