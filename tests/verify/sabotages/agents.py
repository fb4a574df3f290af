from tests.verify.sabotages import replace
from wt.sandbox.agents import AgentFiles, logins, tokens
from wt.sandbox.agents.conversations import claude
from wt.sandbox.agents.place import Place

CASES = {
    "agents.own_directory": ("agent.settings agent.hidden agent.conversations agent.login", ""),
    "agents.ownership": ("agent.hidden agent.conversations", "agent.settings"),
    "agents.cleaning": ("agent.conversations", "agent.hidden"),
    "agents.token_fields": ("agent.login", "agent.settings"),
    "agents.refreshes": ("agent.login", "agent.conversations"),
}


def own_directory():
    def share(errand, access):
        access.grants[f"{errand.policy.home}/.claude"] = "rw"

    replace(AgentFiles, "plan", share)


def ownership():
    replace(Place, "is_ours", lambda *_: True)
    replace(claude.Format, "may_hold_ours", lambda *_: True)


def cleaning():
    replace(claude.Format, "without_settings", lambda _, record: record)


def token_fields():
    replace(tokens, "refreshed", lambda _hosts, _given, eggs, _fields: eggs)


def refreshes():
    replace(logins.Logins, "reconcile")
