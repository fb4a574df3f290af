"""A survey that is kept up to date, by rounds or between runs, lists what os.walk does."""

import os
import random
import shutil
from contextlib import contextmanager, suppress

import pytest

from tests.sandbox.eggs import eventually
from wt.sandbox import rounds
from wt.sandbox.survey import Survey


def walked(root):
    return {top: {*directories, *files} for top, directories, files in os.walk(root)}


def listed(survey):
    return {top: {*survey.subdirectories(top), *survey.files(top)} for top in list(survey.directories())}


def change_something(chance, root, outside):
    """Names are few, so that they are used again and replace each other."""

    def anywhere():
        return f"{chance.choice(sorted(walked(root)))}/{chance.choice('abc')}"

    path, other, away = anywhere(), anywhere(), f"{outside}/{chance.choice('ab')}"
    change, *arguments = chance.choice(
        [
            (os.makedirs, f"{path}/a/b"),
            (os.mkdir, path),
            (os.mknod, path),
            (os.symlink, outside, path),
            (os.unlink, path),
            (shutil.rmtree, path),
            (os.rename, path, other),
            (os.rename, os.path.dirname(path) if os.path.dirname(path) != root else path, other),
            (os.rename, path, away),
            (os.rename, away, path),
        ]
    )
    with suppress(OSError):
        change(*arguments)


@pytest.fixture
def root(tmp_path):
    for name in ("root", "outside"):
        (tmp_path / name).mkdir()
    return str(tmp_path / "root")


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    monkeypatch.setattr(rounds, "_SHORTEST_REST", 0.001)
    monkeypatch.setattr(rounds, "_SHARE_OF_CPU", 1)


@contextmanager
def live_survey(root):
    survey, failures = Survey(root, os.path.dirname(root)), []
    running = rounds.Rounds([survey], [], failures.append)
    try:
        yield survey
    finally:
        running.stop()
    assert failures == []


def catch_up(survey):
    """A directory that has only just changed is read in every round, which would cover for a lost watch."""

    def is_settled():
        os.utime(f"{survey.root}/tick")
        versions = (survey.version(each) for each in survey.directories())
        with suppress(KeyError):
            return listed(survey) == walked(survey.root) and all(versions)

    open(f"{survey.root}/tick", "w").close()
    eventually(is_settled, seconds=5)


@pytest.mark.parametrize("seed", range(3))
def test_a_live_survey_follows_random_changes(root, tmp_path, seed):
    chance = random.Random(seed)
    with live_survey(root) as survey:
        for _ in range(10):
            for _ in range(chance.randrange(1, 30)):
                change_something(chance, root, tmp_path / "outside")
            catch_up(survey)


@pytest.mark.parametrize("how", ["removed", "renamed over"])
def test_a_directory_is_watched_that_replaces_one_still_held_open(root, tmp_path, how):
    os.makedirs(path := f"{root}/deep/held")
    held = os.open(path, os.O_RDONLY)
    with live_survey(root) as survey:
        catch_up(survey)
        if how == "removed":
            os.rmdir(path)
            os.mkdir(path)
        else:
            os.rename(tmp_path / "outside", path)
        os.mknod(f"{path}/first")
        catch_up(survey)
        os.mknod(f"{path}/second")
        catch_up(survey)
    os.close(held)


def test_a_saved_survey_follows_random_changes(root, tmp_path):
    chance = random.Random(0)
    for _ in range(20):
        survey = Survey(root, str(tmp_path))
        assert listed(survey) == walked(root)
        eventually(lambda: survey.refresh() or all(map(survey.version, survey.directories())))  # noqa: B023
        survey.save()
        for _ in range(10):
            change_something(chance, root, tmp_path / "outside")
