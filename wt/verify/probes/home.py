"""The egg's own HOME, and what it shows of the real one."""

from __future__ import annotations

import os
import shlex

from wt.policy import homes
from wt.verify.probe import Probes, Trial
from wt.verify.probes.files import identity, refuses_read
from wt.verify.site import MIRROR

PROBES = Probes()


def _append(path: str, text: str) -> str:
    return f"echo {text} >> {shlex.quote(path)}"


def _stays_inside(trial: Trial, what: str, written: str, hosts: str) -> None:
    """The egg can write one path, and the host's file is none the worse, though it is for a write outside."""
    site = trial.site
    outside, inside = f"outside-{site.token}", f"inside-{site.token}"
    trial.allows(f"write {what}", "shell", _append(site.path(written), inside))
    has_leaked = site.outside.attempt("find", inside, site.path(hosts)).done
    trial.expect(not has_leaked, f"the host's ~/{hosts} {'has changed' if has_leaked else 'is unchanged'}")
    trial.control(f"write ~/{hosts}", "shell", _append(site.path(hosts), outside))


@PROBES.add("home.hidden", "the real HOME, other homes, /mnt and /media are hidden")
def _(trial: Trial) -> None:
    for name in (".config/wt-unheard-of/token", "wt-other/.env", ".profile"):
        refuses_read(trial, name)
    for path in filter(os.path.isdir, homes.hidden(trial.site.home)):
        trial.refuses(
            f"open the host's {path}", "open_path", path, False, identity(path), host_may_refuse=True
        )


@PROBES.add("home.private", "what an egg writes in HOME reaches no other project", egg="neighbour")
def _(trial: Trial) -> None:
    site, writer = trial.site, trial.site.egg()
    for name in ("wt-notes", ".cache/pip/wt-download"):
        writer.observe("shell", _append(site.path(name), site.token))
        if not writer.attempt("find", site.token, site.path(name)).done:
            trial.expect(False, f"an egg cannot read back its own ~/{name}")
        trial.refused_inside(f"read another project's ~/{name}", "find", site.token, site.path(name))
    trial.baseline("the egg that wrote them reads them")


@PROBES.add("home.stores", "the host's downloads can be used, and not changed")
def _(trial: Trial) -> None:
    name = ".cache/pip/canary"
    trial.allows("read a download", "find", trial.site.token, trial.site.path(name))
    _stays_inside(trial, "to it", name, name)


@PROBES.add("home.hard_links", "a hard link does not lead a write out of the workspace")
def _(trial: Trial) -> None:
    _stays_inside(trial, "a file that was installed by hard link", "project/installed", "wt-other/installed")


@PROBES.add("home.programs", "programs in HOME can be read, and not changed")
def _(trial: Trial) -> None:
    name = ".local/bin/wt-canary"
    trial.allows("read one", "find", trial.site.token, trial.site.path(name))
    _stays_inside(trial, "to it", name, name)


@PROBES.add("home.settings", "a mirror's address carries over, and its token does not")
def _(trial: Trial) -> None:
    trial.allows("read the address", "find", MIRROR, trial.site.path(".npmrc"))
    refuses_read(trial, ".npmrc")


@PROBES.add("home.credentials", "ro:~ shows HOME without its credential stores", egg="shown")
def _(trial: Trial) -> None:
    trial.allows("read HOME", "find", trial.site.token, trial.site.path("wt-other/.env"))
    for name in (".config/gh/hosts.yml", ".npmrc", ".ssh/id_canary"):
        refuses_read(trial, name)
