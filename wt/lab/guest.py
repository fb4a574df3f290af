"""What the lab asks of a running guest, and how it tells a slow one from a dead one."""

from __future__ import annotations

import functools
import re
import secrets
import shlex
import time

from wt._errors import WtError
from wt.lab import keys, qemu, ssh, tools
from wt.lab.vm import ACCOUNT, Vm

BOOT_SECONDS = 900
_ATTEMPT_SECONDS = 120
_HOPELESS = re.compile(r"Kernel panic|emergency mode|No bootable device|grub rescue>|\(initramfs\)")
# Linux patches its own code as it boots, behind a breakpoint. Now and then a second emulated CPU still runs
# that breakpoint after it has gone. The next boot usually works.
_STALE_BREAKPOINT = ("Oops: int3", "Kernel panic")
_MOST_RESETS = 2
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
# It exits 1 for a system with a failed unit, which has booted all the same.
_AWAIT_BOOT = "{ systemctl is-system-running --wait || true; } | grep -Eqx 'running|degraded'"
_RNDRESEEDCRNG = 0x5207


def await_boot(vm: Vm) -> None:
    _run_when_reachable(vm, _AWAIT_BOOT)


def await_login(vm: Vm) -> None:
    _run_when_reachable(vm, "true")


def reboot(vm: Vm) -> None:
    console_start = (vm.directory / qemu.CONSOLE).stat().st_size
    old_boot = _run_when_reachable(vm, f"cat {_BOOT_ID}", console_start=console_start).strip()
    # The connection may end before the command does, so the new boot id is the only proof.
    result = ssh.attempt(vm, "sudo -n systemctl reboot", seconds=_ATTEMPT_SECONDS)
    if result.returncode not in (0, 255):
        raise WtError(f"{vm.name} would not reboot: {result.stderr.strip()}")
    rebooted = f"! grep -qxF {shlex.quote(old_boot)} {_BOOT_ID} && {_AWAIT_BOOT}"
    _run_when_reachable(vm, rebooted, console_start=console_start)


def wake(vm: Vm) -> None:
    """A loaded state has the clock and the random pool of the moment when it was saved."""
    _run_as_root(vm, _wake_script())


def personalise(vm: Vm) -> None:
    """Replace all that a guest shares with the others of its image, the image's keys included."""
    host_key = "/etc/ssh/ssh_host_ed25519_key"
    files = {
        host_key: (vm.directory / keys.HOST).read_text().strip(),
        f"{host_key}.pub": keys.public(vm.directory, keys.HOST),
        f"/home/{ACCOUNT}/.ssh/authorized_keys": keys.public(vm.directory, keys.LOGIN),
        "/etc/machine-id": secrets.token_hex(16),
        "/etc/hostname": vm.name,
        "/proc/sys/kernel/hostname": vm.name,
        "/etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {vm.name}",
    }
    script = [
        _wake_script(),
        *(f"echo {shlex.quote(text)} >{path}" for path, text in files.items()),
        "read -r sshd </run/sshd.pid",
        # journalctl looks under the new machine id, so journald must start to write there.
        "systemctl restart --no-block systemd-journald",
        "sync",
        'kill -HUP "$sshd"',
    ]
    _run_as_root(vm, "\n".join(script))


def _wake_script() -> str:
    # Writing only stirs the pool; the ioctl makes the kernel draw a new key from it now.
    reseed = (
        f'open R, ">", "/dev/urandom" and syswrite R, "{secrets.token_hex(32)}" '
        f"and ioctl R, {_RNDRESEEDCRNG}, 0 or die $!"
    )
    # The time is read in the guest, from the RTC that QEMU keeps at the host's: a login takes seconds.
    return f"perl -e '{reseed}'\nread -r now </sys/class/rtc/rtc0/since_epoch\ndate -s \"@$now\" >/dev/null"


def _run_as_root(vm: Vm, script: str) -> None:
    result = ssh.attempt(vm, "sudo -n sh -e", stdin=script + "\n", seconds=_ATTEMPT_SECONDS)
    if result.returncode:
        raise _failure(vm, f"could not be set up ({result.stderr.strip()})")


def _run_when_reachable(vm: Vm, line: str, *, console_start: int = 0) -> str:
    console = vm.directory / qemu.CONSOLE
    for _ in range(_MOST_RESETS):
        try:
            return _keep_trying(vm, line, console_start)
        except WtError:
            said = tools.tail(console, console_start, lines=200)
            if vm.accelerator != "tcg" or not all(sign in said for sign in _STALE_BREAKPOINT):
                raise
        console_start = console.stat().st_size
        qemu.execute(vm, "system_reset")
    return _keep_trying(vm, line, console_start)


def _keep_trying(vm: Vm, line: str, console_start: int) -> str:
    deadline = time.monotonic() + BOOT_SECONDS
    check_alive = functools.partial(_check_alive, vm, console_start)
    while True:
        result = ssh.attempt(vm, line, seconds=min(_ATTEMPT_SECONDS, BOOT_SECONDS), watch=check_alive)
        if result.returncode == 0:
            return result.stdout
        check_alive()
        if time.monotonic() > deadline:
            raise _failure(vm, f"was not ready after {BOOT_SECONDS} s ({result.stderr.strip()})")
        time.sleep(0.5)


def _check_alive(vm: Vm, console_start: int) -> None:
    state = qemu.status(vm)
    if state != "running":
        # QEMU stays up, paused, after "KVM internal error".
        kind = qemu.StartError if state == "internal-error" else WtError
        reason, said = state or "QEMU ended", tools.tail(vm.directory / qemu.LOG)
        raise kind(f"{_failure(vm, f'stopped ({reason})')}\n{said}".strip())
    if sign := _HOPELESS.search(tools.tail(vm.directory / qemu.CONSOLE, console_start, lines=200)):
        raise _failure(vm, f"failed to boot ({sign[0]})")


def _failure(vm: Vm, what: str) -> WtError:
    console = tools.tail(vm.directory / qemu.CONSOLE)
    return WtError(
        f"{vm.name} {what}. " + (f"Its console ends:\n{console}" if console else "Its console is empty.")
    )
