from tests.verify.sabotages import replace
from wt.policy import homes
from wt.sandbox import access, hard_links, projects
from wt.sandbox.home import extract, programs, stores

CASES = {
    "home.real_home": ("home.hidden home.settings", "fs.home"),
    "home.other_homes": ("home.hidden", "home.settings"),
    "home.one_home": ("home.private", "home.hidden"),
    "home.layers": ("home.stores home.private", "home.hard_links"),
    "home.parting": ("home.hard_links", "home.stores"),
    "home.read_only_programs": ("home.programs", "home.hidden"),
    "home.cleaning": ("home.settings", "home.hidden"),
    "home.credentials": ("home.credentials", "home.hidden"),
}


def real_home():
    replace(access.AccessMap, "_hide_other_homes", lambda self: self.grants.update({self._policy.home: "ro"}))


def other_homes():
    replace(homes, "hidden", lambda _home: [])


def one_home():
    replace(projects, "find", lambda state, *_: f"{state}/{projects.PROJECTS}/shared")


def layers():
    replace(stores.Layers, "add", lambda _self, store, access: access.grants.update({store.path: "rw"}))


def parting():
    replace(hard_links, "_part")


def read_only_programs():
    grant = programs._Programs._grant

    def writable(self, path):
        grant(self, path)
        self._access.grants.update(dict.fromkeys(self._shown, "rw"))

    replace(programs._Programs, "_grant", writable)


def cleaning():
    replace(extract.Extract, "_is_listed", lambda *_: True)


def credentials():
    replace(homes, "without_credentials", lambda layer, *_: layer)
