#!/bin/sh
# Runs as root inside the image, whatever its base, once the packages are installed.
set -eu

# Tens of megabytes that only people who work on GCC itself use.
rm -f /usr/bin/*lto-dump*
rm -rf /var/lib/apt/lists/* /var/cache/apt/* /var/cache/debconf/*-old /var/log/*

find / -xdev -type f -perm /6000 -exec chmod ug-s {} +
