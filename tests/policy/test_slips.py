"""A rule or a file that would silently protect nothing is refused."""

import pytest

from wt import PolicyError

SLIPS = [
    *("deny:./{.env,a.key}", "deny:./key{1..3}", "deny:.env,.envrc", "deny:./.env ./.envrc", "deny:a|b"),
    *("deny:./.env# secrets", "deny:./.env // secrets", "deny:./.env ; secrets", "deny:./.env (secrets)"),
    *("deny:./my\\ notes", "deny:.\\.env", "deny:%USERPROFILE%/x", "deny:$home/x", "deny:$(pwd)/.env"),
    *("deny::./.env", "deny:!./.env", "deny:file:///etc/x", "deny:\uff5e/x", "deny:./a:./b"),
    *("deny-write:./[ab].key", "ro:./?.key", "deny./.env", "DENY=./.env", "!./.env", "./.env:deny"),
]


@pytest.mark.parametrize("rule", SLIPS)
def test_a_rule_that_names_another_file_than_it_means_is_refused(load, write, home, ceiling_file, rule):
    text = f"fs:\n  - '{rule}'"
    with pytest.raises(PolicyError, match=r"config\.yaml:2: ") as error:
        load(text)
    assert error.value.fix
    for path in ("egg.yaml", home / ".wingthing/egg.yaml"):
        written = write(path, text)
        with pytest.raises(PolicyError, match=r"egg\.yaml:2: "):
            load()
        written.unlink()
    with pytest.raises(PolicyError, match=r"policy\.yaml:2: "):
        load(under=text.replace(":./", ":/"))


@pytest.mark.parametrize(
    ("mode", "name"),
    [("deny", "C# notes"), ("deny", "{a,b}"), ("deny", "a\\b"), ("deny-write", "[id]"), ("rw", "deny.toml")],
)
def test_a_real_name_of_that_look_is_taken_as_it_is(load, write, rules, mode, name):
    write(f"{name}/other", "")
    assert f"{mode}:~/project/{name}/x" in rules(load(f"fs: ['{mode}:{name}/x']"))


@pytest.mark.parametrize("name", ["egg.yml", ".egg.yaml", "Egg.yaml", "egg.YAML", "egg.yaml.txt"])
@pytest.mark.parametrize("directory", [".", "sub", "../.wingthing"])
def test_a_file_that_would_be_ignored_is_refused(load, write, name, directory):
    write(".git/HEAD", "")
    write("sub/file", "")
    near = write(f"{directory}/{name}", "fs: [deny:./x]")
    with pytest.raises(PolicyError, match=r"would be ignored.*\nfix: rename it to egg\.yaml"):
        load(cwd="sub")
    assert load(config=near).source.endswith(name)
    write(f"{directory}/egg.yaml", "")
    with pytest.raises(PolicyError, match="move its rules"):
        load(cwd="sub")
    write(f"{directory}/egg.yaml", f"base: ./{name}")
    assert any(rule.path.endswith("/x") for rule in load(cwd="sub").paths)


def test_so_is_a_ceiling(load, ceiling_file):
    ceiling_file.with_suffix(".yml").write_text("network: none")
    with pytest.raises(PolicyError, match=r"policy\.yml would be ignored"):
        load()


@pytest.mark.parametrize("text", ["resources:\n  memory:", "fs:\n  - deny:", "env: A\ndeny:"])
def test_a_ceilings_key_with_no_value_is_refused(load, text):
    with pytest.raises(PolicyError, match=r"policy\.yaml:[12]: "):
        load(under=text)
