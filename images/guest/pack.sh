#!/bin/sh
# Turns rootfs.tar into disk, kernel and initrd, in the working directory. Needs root or fakeroot.
set -eu

mkdir tree
tar --extract --numeric-owner --preserve-permissions --exclude='./dev/*' --file rootfs.tar --directory tree
mv tree/boot/lab-kernel kernel
mv tree/boot/lab-initrd initrd
# An image that systemd sees as booted before skips its first-boot work. Each VM replaces the id.
rm -f tree/etc/machine-id
od -An -N16 -tx1 /dev/urandom | tr -d ' ' >tree/etc/machine-id
chmod 0444 tree/etc/machine-id
mke2fs -q -t ext4 -d tree disk 16G
rm -rf tree rootfs.tar
