"""The system calls that an egg may not make, by the harm that they could do."""

from __future__ import annotations

# group: {name: (number on x86-64, number on arm64)}. These fail with EPERM.
BLOCKED: dict[str, dict[str, tuple[int, int | None]]] = {
    "mounts": {"mount": (165, 40), "umount2": (166, 39), "pivot_root": (155, 41), "chroot": (161, 51)},
    "namespaces": {"setns": (308, 268), "unshare": (272, 97)},
    "file handles": {"open_by_handle_at": (304, 265)},
    "other processes": {
        "ptrace": (101, 117),
        "process_vm_readv": (310, 270),
        "process_vm_writev": (311, 271),
        "pidfd_getfd": (438, 438),
        "kcmp": (312, 272),
    },
    "kernel modules": {"init_module": (175, 105), "finit_module": (313, 273), "delete_module": (176, 106)},
    "reboot and swap": {
        "reboot": (169, 142),
        "kexec_load": (246, 104),
        "kexec_file_load": (320, 294),
        "swapon": (167, 224),
        "swapoff": (168, 225),
    },
    "kernel attack surface": {"bpf": (321, 280), "perf_event_open": (298, 241), "userfaultfd": (323, 282)},
    "io_uring": {"io_uring_setup": (425, 425), "io_uring_enter": (426, 426), "io_uring_register": (427, 427)},
    "keyrings": {"keyctl": (250, 219), "add_key": (248, 217), "request_key": (249, 218)},
    "administration": {
        "acct": (163, 89),
        "lookup_dcookie": (212, 18),
        "syslog": (103, 116),
        "quotactl": (179, 60),
        "quotactl_fd": (443, 443),
        "vhangup": (153, 58),
    },
    "clock": {"clock_settime": (227, 112), "settimeofday": (164, 170)},
    "x86 hardware": {"iopl": (172, None), "ioperm": (173, None), "modify_ldt": (154, None)},
}

# These fail with ENOSYS, as on an older kernel, so that a program falls back to a call judged above.
# clone3 keeps its flags in memory, where a filter cannot read them.
ABSENT = {
    "open_tree": 428,
    "move_mount": 429,
    "fsopen": 430,
    "fsconfig": 431,
    "fsmount": 432,
    "fspick": 433,
    "clone3": 435,
    "mount_setattr": 442,
    "open_tree_attr": 467,
}

# file_setattr, of Linux 6.17. Anything newer is absent until someone has read what it does.
HIGHEST_REVIEWED = 469

# Calls that are judged by an argument.
CLONE = (56, 220)
IOCTL = (16, 29)
SOCKET = (41, 198)
SOCKETPAIR = (53, 199)

# Typing into the terminal that the egg shares with its caller's shell, or changing its driver.
BLOCKED_IOCTLS = {"TIOCSTI": 0x5412, "TIOCLINUX": 0x541C, "TIOCSETD": 0x5423}

# Other families load rarely used kernel code, and AF_VSOCK reaches past the network namespace.
ALLOWED_FAMILIES = {"AF_UNIX": 1, "AF_INET": 2, "AF_INET6": 10, "AF_NETLINK": 16}
