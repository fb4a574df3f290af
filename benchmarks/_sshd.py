"""The real sshd that benchmarks measure against."""

import os
import shutil
import sys


def sshd_program() -> str:
    program = shutil.which("sshd", path="/usr/sbin:/usr/bin")
    if program is None:
        sys.exit("install the openssh-server package")
    if os.geteuid() == 0:
        # Root's sshd insists on this, and only its service makes it.
        os.makedirs("/run/sshd", exist_ok=True)
    return program
